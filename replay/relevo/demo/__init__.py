"""`replay demo`: a fictional shop's support replies, from the proxy to the verdict."""
