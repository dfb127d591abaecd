"""Small calls of indexing and assignment on every dtype. Between them they reach every kernel."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from vkops._dtypes import DTYPES, QUANTIZED_DTYPES
from vkops.testing._case import Case, random_array, random_quant
from vkops.testing._values import Quantized, Value

_BITWISE = {"bitwise": True}
_SHAPE = 5, 7, 37
_ROWS, _COLUMNS = np.array([4, 0, -1, 2], np.int32), np.array([6, 1, 6, -7], np.int32)
_MASK = np.array([True, False, True, True, False])

# Each index, and the shape of its value.
_ASSIGNMENTS = (
    (np.s_[1:4, ::2, 3:], (3, 4, 34)),
    ((_ROWS, slice(None), _COLUMNS), (4, 7)),
    ((_MASK, slice(2, 5)), ()),
)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    makers: dict[str, Callable[[Any], Value]] = {
        **{dtype.name: partial(random_array, rng, dtype=dtype) for dtype in DTYPES},
        **{
            f"quantized {t}": partial(_alike, rng, t, random_quant(rng, t))
            for t in QUANTIZED_DTYPES
        },
    }
    for kind, make in makers.items():
        yield Case("getitem", kind, (make(_SHAPE), (_ROWS, _COLUMNS)), tolerance=_BITWISE)
        along = make(_SHAPE), rng.integers(-7, 7, (5, 3, 37), np.int32), 1
        yield Case("take_along_axis", kind, along, tolerance=_BITWISE)
        for index, shape in _ASSIGNMENTS:
            yield Case("setitem", kind, (make(_SHAPE), index, make(shape)), tolerance=_BITWISE)
        if "quantized" not in kind:
            arguments = make(_SHAPE), (_ROWS, _COLUMNS), make((4, 37))
            yield Case("add_at", kind, arguments, tolerance=_BITWISE)


def _alike(rng: np.random.Generator, dtype: Any, quant: Any, shape: Any) -> Quantized:
    return Quantized(random_array(rng, shape, dtype), quant)
