"""Planners for reductions, softmax, pooling and resizing."""
