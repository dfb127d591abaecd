"""`sliding_window_view`, where NumPy has it."""

from vkops._ops.manipulation.windows import sliding_window_view

__all__ = ["sliding_window_view"]
