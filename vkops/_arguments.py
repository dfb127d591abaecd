"""Checks for the arguments that many ops share."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Collection, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from vkops._errors import ArgumentError, AxisError, ShapeError

Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = int | Sequence[int]
Axes: TypeAlias = int | Sequence[int] | None
Activation: TypeAlias = Literal["none", "relu", "relu1", "relu6"] | tuple[float, float] | None
Layout: TypeAlias = Literal["NHWC", "NCHW"]
Overflow: TypeAlias = Literal["wrap", "saturate"]
RoundingMode: TypeAlias = Literal["litert", "xnnpack", "onnx"]

UNBOUNDED = (-math.inf, math.inf)
_ACTIVATIONS = {
    "none": UNBOUNDED,
    "relu": (0.0, math.inf),
    "relu1": (-1.0, 1.0),
    "relu6": (0.0, 6.0),
}

# What to do without these arguments of NumPy's, where an op lacks them.
ARGUMENT_HINTS = {
    "dtype": "convert with astype",
    "order": "tensors are row-major, so use vk.transpose",
}

Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]

OVERFLOWS = ("wrap", "saturate")


def is_array(value: object) -> bool:
    """Whether NumPy takes `value` as an array: a tensor of any library, an image, its scalars."""
    exported = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
    return exported and not isinstance(value, type)


def is_sequence(value: object) -> bool:
    """Whether `value` is a list, tuple, range or array of several values."""
    return isinstance(value, list | tuple | range) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


def integer(name: str, value: Any, *, minimum: int | None = None) -> int:
    """`value` as an int. Floats and bools are refused."""
    try:
        if isinstance(value, bool):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise ArgumentError(f"{name} must be an integer, not {value!r}") from None
    if minimum is not None and number < minimum:
        raise ArgumentError(f"{name} must be at least {minimum}, not {number}")
    return number


def integers(name: str, value: Any, *, minimum: int | None = None) -> tuple[int, ...]:
    """One integer, or a sequence of them, as a tuple."""
    items = value if is_sequence(value) else (value,)
    return tuple(integer(name, item, minimum=minimum) for item in items)


def real(name: str, value: Any) -> float:
    """`value` as a float."""
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    elif getattr(value, "ndim", None) == 0 and hasattr(value, "__float__"):  # a tensor
        value = float(value)
    if not isinstance(value, numbers.Real):
        raise ArgumentError(f"{name} must be a real number, not {value!r}")
    try:
        return float(value)
    except OverflowError:
        return -math.inf if value < 0 else math.inf


def flag(name: str, value: Any) -> bool:
    """`value` as a bool. Text and other objects are refused rather than read as true."""
    if not isinstance(value, int | np.bool_ | np.integer):
        raise ArgumentError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: object, options: Collection[str]) -> str:
    """`value`, which must be one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ArgumentError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def axis_index(axis: object, ndim: int, name: str = "axis") -> int:
    """`axis`, counted from the front."""
    index = integer(name, axis)
    if not -ndim <= index < ndim:
        raise AxisError(f"{name} {index} is out of range for rank {ndim}")
    return index % ndim


def axis_indices(axes: object, ndim: int, name: str = "axis") -> tuple[int, ...]:
    """Distinct axes, counted from the front, in the order given. None means all."""
    if axes is None:
        return tuple(range(ndim))
    indices = tuple(axis_index(axis, ndim, name) for axis in integers(name, axes))
    if len(set(indices)) != len(indices):
        raise ShapeError(f"{name} {axes} names an axis twice")
    return indices


def broadcast_shapes(*shapes: Shape) -> Shape:
    """NumPy's broadcast shape. Unlike NumPy's own, it takes sizes of any magnitude."""
    if len(ranked := set(filter(None, shapes))) == 1:
        return ranked.pop()
    rank = max(map(len, shapes))
    result = []
    for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        stretched = set(sizes) - {1}
        if len(stretched) > 1:
            raise ShapeError(f"shapes {' and '.join(map(str, shapes))} do not broadcast")
        result.append(stretched.pop() if stretched else 1)
    return tuple(result)


def activation_bounds(activation: Any) -> tuple[float, float]:
    """The real values that a fused activation clamps to; infinite where it is open."""
    if activation is None:
        return UNBOUNDED
    if isinstance(activation, str):
        return _ACTIVATIONS[choice("activation", activation, _ACTIVATIONS)]
    if not is_sequence(activation) or len(activation) != 2:
        raise ArgumentError(f"activation must be a name or (low, high), not {activation!r}")
    low, high = (real("an activation bound", bound) for bound in activation)
    if not low <= high:
        raise ArgumentError(f"activation needs low <= high, not ({low}, {high})")
    return low, high
