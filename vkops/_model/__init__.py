"""What all formats of model share. A format adds a reader, for a `Graph`, and a table of ops."""
