"""The local page for going through new cases and labelling answers."""
