"""Matrix products and convolutions; see docs/products.md."""

from vkops._ops.products.convolution import conv2d, conv2d_transpose, depthwise_conv2d
from vkops._ops.products.matrix import linear, matmul

__all__ = ["conv2d", "conv2d_transpose", "depthwise_conv2d", "linear", "matmul"]
