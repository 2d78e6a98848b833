"""How often `replay recommend` is wrong, and how many paid calls it needs."""
