"""Ops on complex numbers, in terms of real ones. See docs/internals/complex.md."""
