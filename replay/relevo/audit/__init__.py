"""Checking a judge against a person."""
