"""Moving elements without changing them."""
