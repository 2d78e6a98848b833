"""Models that run on this machine: downloading, caching and running them."""
