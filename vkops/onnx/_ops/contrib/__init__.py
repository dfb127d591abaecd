"""Rows for the layers that ONNX Runtime's tools fuse. `_contrib.py` lists their attributes."""

from vkops.onnx._ops.contrib import attention, grouped_attention, norms, products  # noqa: F401
