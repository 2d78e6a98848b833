"""Is model B better on my work, and what will it cost?"""
