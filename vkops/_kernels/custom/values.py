"""Python's values as a shader's constants, each checked against the type that it has there."""

import itertools
import numbers
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from vkops._dtypes import DType
from vkops._errors import ArgumentError, DTypeError

Key: TypeAlias = str | int  # a number where the SPIR-V has no name
_MOST_DEPTH = 16


def check_names(argument: str, given: Mapping[Hashable, Any], wanted: Collection[Key]) -> None:
    if unknown := [name for name in given if name not in wanted]:
        has = ", ".join(map(repr, wanted)) or "none"
        raise ArgumentError(f"{argument} names {unknown[0]!r}, but the shader has {has}")
    if missing := [name for name in wanted if name not in given]:
        raise ArgumentError(f"{argument} lacks a value for {', '.join(map(repr, missing))}")


def converted(what: str, value: Any, dtypes: Sequence[DType]) -> list[np.generic]:
    """One number of each dtype, from a number or from sequences that hold as many."""
    items = list(itertools.islice(_flattened(value, 0), len(dtypes) + 1))
    if len(items) != len(dtypes):
        wanted = "one number" if len(dtypes) == 1 else f"{len(dtypes)} numbers"
        given = "more" if len(items) > len(dtypes) else len(items)
        raise ArgumentError(f"{what} takes {wanted}, not {given}")
    return [_number(what, item, dtype) for item, dtype in zip(items, dtypes, strict=True)]


def _flattened(value: Any, depth: int) -> Iterator[Any]:
    if hasattr(value, "tolist"):  # arrays, tensors and NumPy's scalars
        value = value.tolist()
    if isinstance(value, list | tuple | range) and depth < _MOST_DEPTH:
        for item in value:
            yield from _flattened(item, depth + 1)
    else:
        yield value


def _number(what: str, value: Any, dtype: DType) -> np.generic:
    kinds: Any = {"b": bool, "f": numbers.Real}.get(dtype.kind, numbers.Integral)
    if not isinstance(value, kinds):
        raise DTypeError(f"{what} is {dtype} in the shader, so it cannot be {value!r}")
    try:
        with np.errstate(over="raise", under="ignore"):
            number: np.generic = dtype.type(value)
    except (OverflowError, FloatingPointError):
        raise DTypeError(f"{what} is {dtype} in the shader, which {value} does not fit") from None
    return number
