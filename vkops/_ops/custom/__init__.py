"""Users' own kernels."""

from vkops._ops.custom.bodies import ElementwiseKernel, elementwise
from vkops._ops.custom.shaders import Kernel, kernel

__all__ = ["ElementwiseKernel", "Kernel", "elementwise", "kernel"]

CLASSES = {"elementwise": ElementwiseKernel, "kernel": Kernel}  # by their names in pickles
