"""Layout ops, indexing and assignment on every dtype. Between them they reach every kernel."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from vkops._dtypes import DTYPES, QUANTIZED_DTYPES
from vkops.testing._case import Case, random_array, random_quant, random_quantized
from vkops.testing._values import Quantized, Value

_BITWISE = {"bitwise": True}
_MARGINS = ((1, 0), (2, 1))

# Each op's operand shape and other arguments. Between them they reach every kernel.
_CALLS: dict[str, tuple[Any, ...]] = {
    "reshape": ((3, 10), (5, -1)),
    "squeeze": ((3, 1, 7),),
    "expand_dims": ((3, 7), 1),
    "copy": ((3, 37),),
    "transpose": ((2, 67, 35), (0, 2, 1)),
    "swapaxes": ((3, 5, 7), 0, 1),
    "moveaxis": ((2, 3, 37), 1, 2),
    "broadcast_to": ((3, 1, 7), (3, 5, 7)),
    "tile": ((3, 7), (1, 5)),
    "flip": ((3, 37), 1),
    "split": ((5, 21), 3, 1),
    "pad": ((5, 7, 3), (*_MARGINS, (0, 0)), "reflect"),
    "depth_to_space": ((2, 3, 5, 12), 2),
    "space_to_depth": ((2, 6, 10, 3), 2),
    "space_to_batch": ((2, 5, 9, 3), (2, 3), _MARGINS),
    "batch_to_space": ((12, 3, 4, 3), (2, 3), _MARGINS),
    "take": ((3, 5, 7), np.array([4, 0, -2, 0], np.int32), 1),
    "gather_nd": ((3, 5, 7), np.array([[2, 4], [0, -1], [1, 1]], np.int32)),
}

_INDEXED = 5, 7, 37
_ROWS, _COLUMNS = np.array([4, 0, -1, 2], np.int32), np.array([6, 1, 6, -7], np.int32)
_MASK = np.array([True, False, True, True, False])

# Each index, and the shape of its value.
_ASSIGNMENTS = (
    (np.s_[1:4, ::2, 3:], (3, 4, 34)),
    ((_ROWS, slice(None), _COLUMNS), (4, 7)),
    ((_MASK, slice(2, 5)), ()),
)


def layout_cases(rng: np.random.Generator) -> Iterator[Case]:
    makers: dict[str, Callable[[Any], Value]] = {
        **{dtype.name: partial(random_array, rng, dtype=dtype) for dtype in DTYPES},
        **{f"quantized {t}": partial(random_quantized, rng, dtype=t) for t in QUANTIZED_DTYPES},
    }
    for kind, make in makers.items():
        for op, (shape, *arguments) in _CALLS.items():
            yield Case(op, kind, (make(shape), *arguments), tolerance=_BITWISE)
        parts = [make((3, 7)) for _ in range(4)]
        keywords = {"out_quant": random_quant(rng, parts[0].dtype)} if "quantized" in kind else {}
        for op in ("concatenate", "stack"):
            yield Case(op, kind, (parts, 1), keywords, _BITWISE)


def indexing_cases(rng: np.random.Generator) -> Iterator[Case]:
    makers: dict[str, Callable[[Any], Value]] = {
        **{dtype.name: partial(random_array, rng, dtype=dtype) for dtype in DTYPES},
        **{
            f"quantized {t}": partial(_alike, rng, t, random_quant(rng, t))
            for t in QUANTIZED_DTYPES
        },
    }
    for kind, make in makers.items():
        yield Case("getitem", kind, (make(_INDEXED), (_ROWS, _COLUMNS)), tolerance=_BITWISE)
        along = make(_INDEXED), rng.integers(-7, 7, (5, 3, 37), np.int32), 1
        yield Case("take_along_axis", kind, along, tolerance=_BITWISE)
        for index, shape in _ASSIGNMENTS:
            yield Case("setitem", kind, (make(_INDEXED), index, make(shape)), tolerance=_BITWISE)
        if "quantized" not in kind:
            arguments = make(_INDEXED), (_ROWS, _COLUMNS), make((4, 37))
            yield Case("add_at", kind, arguments, tolerance=_BITWISE)


def _alike(rng: np.random.Generator, dtype: Any, quant: Any, shape: Any) -> Quantized:
    return Quantized(random_array(rng, shape, dtype), quant)
