"""The table of ops. Importing a family adds its rows."""

from vkops.onnx._ops import (  # noqa: F401
    activations,
    arithmetic,
    control,
    convolution,
    creation,
    indexing,
    layout,
    normalization,
    pooling,
    products,
    quantized,
    recurrent,
    reductions,
    resizing,
    sampling,
    selecting,
    sequences,
    signals,
)
from vkops.onnx._ops.table import TABLE

__all__ = ["TABLE"]
