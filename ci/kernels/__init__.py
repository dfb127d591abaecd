"""Judges the kernels by real GPUs' compilers, on a machine that has no GPU."""
