"""What vkops has of `numpy.lib`."""

from vkops.lib import stride_tricks

__all__ = ["stride_tricks"]
