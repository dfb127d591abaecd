"""Finds the Python state that a function reads and writes, for `compile` and `validate`."""
