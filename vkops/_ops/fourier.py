"""Discrete Fourier transforms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias, Unpack, get_args

from numpy.typing import DTypeLike

from vkops._arguments import Axes, axis_index, choice, integer, integers, real
from vkops._dtypes import (
    COMPLEX64,
    FLOAT16,
    FLOAT64,
    as_dtype,
    at_least_float32,
    is_complex,
    is_float,
    part_dtype,
    promote,
)
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._kernels.fft.transform import Transform
from vkops._ops.creation.basic import zeros_like
from vkops._ops.creation.ranges import arange
from vkops._ops.decorators import Output, op
from vkops._ops.engine import apply, takes_complex
from vkops._ops.manipulation.rearranging import roll
from vkops._ops.operands import as_tensor, float_dtype, plain_operands
from vkops._runtime.device import Device
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
Sizes: TypeAlias = Sequence[int] | None
_Form: TypeAlias = Literal["whole", "to half", "from half"]


def _along(
    x: TensorLike, n: int | None, axis: int, norm: Norm, form: _Form, is_inverse: bool
) -> Tensor:
    (x,) = plain_operands(x)
    if form == "from half" and x.dtype == FLOAT16:
        return _along(x.astype(COMPLEX64), n, axis, norm, form, is_inverse).astype(FLOAT16)
    x = x.astype(at_least_float32(float_dtype(x)), copy=False)
    if not x.shape[index := axis_index(axis, x.ndim)] and n is not None:
        x = zeros_like(x, shape=(*x.shape[:index], 1, *x.shape[index + 1 :]))
    if form == "from half" and not is_complex(x.dtype):
        x = x.astype(promote(x.dtype, COMPLEX64))
    return apply(_check_transform, (x,), n, index, norm, form, is_inverse)


@takes_complex
def _check_transform(
    x: Spec, n: object, axis: int, norm: object, form: _Form, is_inverse: bool
) -> Transform:
    if form == "to half" and is_complex(x.dtype):
        raise DTypeError("it takes real numbers; pass .real, or use fft")
    usual = 2 * x.shape[axis] - 2 if form == "from half" else x.shape[axis]
    if (points := usual if n is None else integer("n", n)) < 1:
        raise ArgumentError(f"a transform needs at least 1 point, not {points}")
    names = get_args(get_args(Norm)[0])
    power = names.index(choice("norm", "backward" if norm is None else norm, names)) / 2
    shape = list(x.shape)
    shape[axis] = points // 2 + 1 if form == "to half" else points
    output = Spec(
        shape, part_dtype(x.dtype) if form == "from half" else promote(x.dtype, COMPLEX64)
    )
    scale = 1 / math.pow(points, 1 - power if is_inverse else power)
    return Transform(x, output, axis, points, is_inverse, scale)


def _over(
    x: TensorLike, s: Sizes, axes: Sizes, norm: Norm, form: _Form, is_inverse: bool
) -> Tensor:
    """Only the last of `axes` has the `form`."""
    x = as_tensor(x)
    along = integers("axes", range(-(x.ndim if s is None else len(s)), 0) if axes is None else axes)
    if s is not None and len(s) != len(along):
        raise ShapeError(f"s has {len(s)} sizes, for {len(along)} axes")
    if not along and form != "whole":
        raise ShapeError("a real transform needs an axis")
    steps: list[tuple[int | None, int, _Form]] = []
    for place, axis in enumerate(along):
        size = None if s is None else s[place]
        size = x.shape[axis_index(axis, x.ndim)] if size == -1 else size
        steps.append((size, axis, form if place == len(along) - 1 else "whole"))
    for size, axis, own in steps if form == "from half" else steps[::-1]:
        x = _along(x, size, axis, norm, own, is_inverse)
    return x


@op
def fft(
    x: TensorLike, n: int | None = None, axis: int = -1, norm: Norm = None, **output: Unpack[Output]
) -> Tensor:
    """The discrete Fourier transform of each line along `axis`.

    Args:
        x: real or complex. Floats of up to 32 bits give complex64, and integers complex128.
        n: the length that the lines are first cut to, or padded to with zeros.
        axis: the lines'.
        norm: which direction divides by the length: "backward", the default, or "forward". With
            "ortho" both divide by its root.

    >>> vk.fft.fft([1, 0, -1, 0]).real.tolist()
    [0.0, 2.0, 0.0, 2.0]
    """
    return _along(x, n, axis, norm, "whole", False)


@op
def ifft(
    x: TensorLike, n: int | None = None, axis: int = -1, norm: Norm = None, **output: Unpack[Output]
) -> Tensor:
    """The inverse of `fft`, with the same arguments."""
    return _along(x, n, axis, norm, "whole", True)


@op
def rfft(
    x: TensorLike, n: int | None = None, axis: int = -1, norm: Norm = None, **output: Unpack[Output]
) -> Tensor:
    """The first `n // 2 + 1` frequencies of `fft` of real lines. The rest are their conjugates.

    >>> vk.fft.rfft([1, 0, -1, 0]).real.tolist()
    [0.0, 2.0, 0.0]
    """
    return _along(x, n, axis, norm, "to half", False)


@op
def irfft(
    x: TensorLike, n: int | None = None, axis: int = -1, norm: Norm = None, **output: Unpack[Output]
) -> Tensor:
    """The inverse of `rfft`. `n` is the result's length, which is even by default."""
    return _along(x, n, axis, norm, "from half", True)


@op
def hfft(
    x: TensorLike, n: int | None = None, axis: int = -1, norm: Norm = None, **output: Unpack[Output]
) -> Tensor:
    """`fft` of Hermitian lines of length `n`, from their first halves. The result is real."""
    return _along(x, n, axis, norm, "from half", False)


@op
def ihfft(
    x: TensorLike, n: int | None = None, axis: int = -1, norm: Norm = None, **output: Unpack[Output]
) -> Tensor:
    """The inverse of `hfft`."""
    return _along(x, n, axis, norm, "to half", True)


@op
def fftn(
    x: TensorLike, s: Sizes = None, axes: Sizes = None, norm: Norm = None, **output: Unpack[Output]
) -> Tensor:
    """`fft` along each of `axes`, or along all. `s` has an `n` for each."""
    return _over(x, s, axes, norm, "whole", False)


@op
def ifftn(
    x: TensorLike, s: Sizes = None, axes: Sizes = None, norm: Norm = None, **output: Unpack[Output]
) -> Tensor:
    """The inverse of `fftn`."""
    return _over(x, s, axes, norm, "whole", True)


@op
def rfftn(
    x: TensorLike, s: Sizes = None, axes: Sizes = None, norm: Norm = None, **output: Unpack[Output]
) -> Tensor:
    """`rfft` along the last of `axes`, and `fft` along the others."""
    return _over(x, s, axes, norm, "to half", False)


@op
def irfftn(
    x: TensorLike, s: Sizes = None, axes: Sizes = None, norm: Norm = None, **output: Unpack[Output]
) -> Tensor:
    """The inverse of `rfftn`. `s` has the result's sizes."""
    return _over(x, s, axes, norm, "from half", True)


@op
def fft2(
    x: TensorLike,
    s: Sizes = None,
    axes: Sizes = (-2, -1),
    norm: Norm = None,
    **output: Unpack[Output],
) -> Tensor:
    """`fftn` of the last two axes, by default."""
    return _over(x, s, axes, norm, "whole", False)


@op
def ifft2(
    x: TensorLike,
    s: Sizes = None,
    axes: Sizes = (-2, -1),
    norm: Norm = None,
    **output: Unpack[Output],
) -> Tensor:
    """The inverse of `fft2`."""
    return _over(x, s, axes, norm, "whole", True)


@op
def rfft2(
    x: TensorLike,
    s: Sizes = None,
    axes: Sizes = (-2, -1),
    norm: Norm = None,
    **output: Unpack[Output],
) -> Tensor:
    """`rfftn` of the last two axes, by default."""
    return _over(x, s, axes, norm, "to half", False)


@op
def irfft2(
    x: TensorLike,
    s: Sizes = None,
    axes: Sizes = (-2, -1),
    norm: Norm = None,
    **output: Unpack[Output],
) -> Tensor:
    """The inverse of `rfft2`."""
    return _over(x, s, axes, norm, "from half", True)


@op
def fftfreq(
    n: int, d: float = 1.0, device: Device | None = None, *, dtype: DTypeLike | None = None
) -> Tensor:
    """The frequency of each result of `fft`, for `n` samples that are `d` apart.

    >>> vk.fft.fftfreq(4, 0.5).tolist()
    [0.0, 0.5, -1.0, -0.5]
    """
    count = integer("n", n, minimum=1)
    cycles = (arange(count, device=device) + count // 2) % count - count // 2
    return _frequencies(cycles, count, d, dtype)


@op
def rfftfreq(
    n: int, d: float = 1.0, device: Device | None = None, *, dtype: DTypeLike | None = None
) -> Tensor:
    """The frequency of each result of `rfft`, for `n` samples that are `d` apart."""
    count = integer("n", n, minimum=1)
    return _frequencies(arange(count // 2 + 1, device=device), count, d, dtype)


def _frequencies(cycles: Tensor, count: int, d: float, dtype: DTypeLike | None) -> Tensor:
    if not is_float(wanted := FLOAT64 if dtype is None else as_dtype(dtype)):
        raise DTypeError(f"frequencies are floats, not {wanted}")
    if not (spacing := real("d", d)):
        raise ArgumentError("d must not be 0")
    return (cycles * (1 / (count * spacing))).astype(wanted)


@op
def fftshift(x: TensorLike, axes: Axes = None) -> Tensor:
    """A spectrum with frequency 0 in the middle of each of `axes`, or of all.

    >>> vk.fft.fftshift([0, 1, -2, -1]).tolist()
    [-2, -1, 0, 1]
    """
    return _shifted(as_tensor(x), axes, 1)


@op
def ifftshift(x: TensorLike, axes: Axes = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shifted(as_tensor(x), axes, -1)


def _shifted(x: Tensor, axes: Axes, sign: int) -> Tensor:
    along = range(x.ndim) if axes is None else integers("axes", axes)
    return roll(x, [x.shape[axis_index(axis, x.ndim)] // 2 * sign for axis in along], along)
