"""Warns of an assignment to a tensor that nothing refers to, such as `x[i]` in `x[i][j] = v`."""

import dis
import sys
import warnings
from typing import Any

import numpy as np

from vkops._errors import LostAssignmentWarning

_STORES = {dis.opmap.get(name) for name in ("STORE_SUBSCR", "STORE_SLICE")}


class _Probe:
    """Counts a temporary's references, which differ between versions of Python and NumPy."""

    def __setitem__(self, index: object, counts: list[int]) -> None:
        counts.append(sys.getrefcount(self))

    def call(self) -> int:
        return sys.getrefcount(self)

    def __array_ufunc__(self, ufunc: object, method: str, *args: object, **kwargs: object) -> int:
        return sys.getrefcount(self)

    def __array_function__(self, func: object, types: object, args: object, kwargs: object) -> int:
        return sys.getrefcount(self)


_counts: list[int] = []
_numpy: Any = np  # its annotations allow no probe
_Probe()[0] = _counts
TEMPORARY_IN_SETITEM = _counts[0]
TEMPORARY_IN_CALL = _Probe().call()
TEMPORARY_IN_UFUNC: int = _numpy.add.at(_Probe(), 0, 0)
TEMPORARY_IN_FUNCTION: int = _numpy.fill_diagonal(_Probe(), 0)


def warn_if_lost(x: object, depth: int, *, only_in_statement: bool = False) -> None:
    """`x` has no more references than a temporary. The user's code is `depth` above the caller."""
    frame = sys._getframe(depth + 1)
    if only_in_statement and frame.f_code.co_code[frame.f_lasti] not in _STORES:
        return
    if not any(value is x for value in frame.f_locals.values()):  # Python 3.14 counts no local
        warnings.warn(
            "this assignment is lost: it changes a copy that nothing keeps, as indexing, reshape "
            "and .T give new tensors; index the tensor itself, as in x[i, j] = v",
            LostAssignmentWarning,
            stacklevel=depth + 2,
        )
