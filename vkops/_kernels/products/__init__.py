"""Plans for matrix products and convolutions."""
