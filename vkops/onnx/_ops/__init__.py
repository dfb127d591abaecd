"""The table of ops. Importing a family adds its rows."""

from vkops.onnx._ops import (  # noqa: F401
    contrib,
    control,
    elementwise,
    images,
    indexing,
    layout,
    products,
    quantized,
    recurrent,
    reductions,
    signals,
    windows,
)
from vkops.onnx._ops.table import TABLE

__all__ = ["TABLE"]
