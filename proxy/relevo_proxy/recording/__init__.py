"""From relayed bytes to stored records: sampling, removing credentials and writing."""
