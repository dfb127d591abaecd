"""Reading and writing by NumPy's indices."""

from vkops._ops.indexing.adding import add_at
from vkops._ops.indexing.along import fill_diagonal, put_along_axis, take_along_axis
from vkops._ops.indexing.assigning import setitem as setitem
from vkops._ops.indexing.reading import getitem as getitem

__all__ = ["add_at", "fill_diagonal", "put_along_axis", "take_along_axis"]
