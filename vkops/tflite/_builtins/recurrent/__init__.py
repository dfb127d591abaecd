"""Recurrent layers. Their state is in variable tensors, and their steps are unrolled."""
