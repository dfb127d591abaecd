"""Matrix products and convolutions; see docs/products.md."""

from vkops._ops.products.convolution import conv2d, conv2d_transpose, depthwise_conv2d
from vkops._ops.products.matrix import linear, matmul
from vkops._ops.products.sequences import conv1d, conv1d_transpose

__all__ = [
    "conv1d",
    "conv1d_transpose",
    "conv2d",
    "conv2d_transpose",
    "depthwise_conv2d",
    "linear",
    "matmul",
]
