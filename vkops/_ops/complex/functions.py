"""Complex roots, exponentials and their kin, with C's branch cuts, signed zeros and infinities.

The inverse functions follow Kahan's "Branch Cuts for Complex Elementary Functions".
"""

import math
from collections.abc import Callable

import numpy as np

from vkops import _registry as ops
from vkops._ops.complex.parts import Parts
from vkops._ops.complex.table import FORMS
from vkops._tensor import Tensor

_LN2 = math.log(2)


def _largest(z: Parts) -> float:
    return float(np.finfo(z.re.dtype).max)


def _is_beyond(z: Parts, bound: float) -> Tensor:
    return (abs(z.re) > bound) | (abs(z.im) > bound)


def _is_far(z: Parts) -> Tensor:
    """Whether 1 vanishes beside it."""
    return _is_beyond(z, 1 / float(np.finfo(z.re.dtype).eps))


def sqrt_of(z: Parts) -> Parts:
    one = ops.ones_like(z.re, shape=())
    shrink = ops.where(_is_beyond(z, 1e-20), one / 2, 2.0**30)  # against overflow and underflow
    x, y = z.re * shrink * shrink, z.im * shrink * shrink
    long = ops.sqrt((abs(x) + ops.hypot(x, y)) / 2) / shrink
    short = abs(z.im) / (2 * long)
    root = Parts(long, ops.where(long == 0, 0, short))
    root = root.unless(z.re < 0, root.im, root.re).unless(ops.isinf(z.im), math.inf, math.inf)
    return Parts(root.re, ops.copysign(root.im, z.im))


def _log_of_size(z: Parts) -> Tensor:
    long, short = ops.maximum(abs(z.re), abs(z.im)), ops.minimum(abs(z.re), abs(z.im))
    size = ops.hypot(z.re, z.im)
    near_one = ops.log1p((long - 1) * (long + 1) + short * short) / 2
    halved = ops.log(ops.hypot(z.re / 2, z.im / 2)) + _LN2
    usual = ops.where(ops.isinf(size), halved, ops.log(size))
    return ops.where(abs(size - 1) < 0.3, near_one, usual)


def log_of(z: Parts, base: float = math.e) -> Parts:
    found = Parts(_log_of_size(z), ops.atan2(z.im, z.re))
    return found if base == math.e else Parts(*(each / math.log(base) for each in found.spread()))


def _log1p(z: Parts) -> Parts:
    usual = log_of(Parts(z.re + 1, z.im))
    small = ops.log1p(z.re * (z.re + 2) + z.im * z.im) / 2
    return Parts(ops.where(_is_beyond(z, 0.3), usual.re, small), usual.im)


def _times(a: Tensor, b: Tensor) -> Tensor:
    """A product that is zero if either factor is, whatever the other."""
    zero = ops.copysign(0, ops.where(ops.signbit(b), -a, a))
    return ops.where((a == 0) | (b == 0), zero, a * b)


def _wave(grow: Callable[[Tensor], Tensor], z: Parts, wave: Tensor) -> Tensor:
    """`grow(z.re) * wave`, where the first factor alone may overflow."""
    is_steep = abs(z.re) > math.log(_largest(z)) - 1
    first = grow(ops.where(is_steep, z.re / 2, z.re))
    second = ops.where(is_steep, abs(first) * (1 if grow is ops.exp else 2), 1)
    return _times(_times(first, wave), second)


def _cosine(z: Parts) -> Tensor:
    """An infinite size keeps its real part, even with no direction."""
    return ops.where(ops.isinf(z.re) & ~ops.isfinite(z.im), 1, ops.cos(z.im))


def exp_of(z: Parts) -> Parts:
    found = Parts(_wave(ops.exp, z, _cosine(z)), _wave(ops.exp, z, ops.sin(z.im)))
    return found.unless(ops.isfinite(z.re) & ~ops.isfinite(z.im), math.nan, math.nan)


def _expm1(z: Parts) -> Parts:
    usual = exp_of(z)
    small = ops.expm1(z.re) * ops.cos(z.im) - 2 * ops.sin(z.im / 2) ** 2
    return Parts(ops.where(abs(z.re) < 1, small, usual.re - 1), usual.im)


def _sinh(z: Parts) -> Parts:
    return Parts(_wave(ops.sinh, z, _cosine(z)), _wave(ops.cosh, z, ops.sin(z.im)))


def _cosh(z: Parts) -> Parts:
    return Parts(_wave(ops.cosh, z, _cosine(z)), _wave(ops.sinh, z, ops.sin(z.im)))


def _tanh(z: Parts) -> Parts:
    slope, sinh = ops.tan(z.im), ops.sinh(z.re)
    steep = 1 + slope * slope
    below = 1 + steep * sinh * sinh
    near = Parts(_times(steep * ops.cosh(z.re) / below, sinh), _times(1 / below, slope))
    fading = _times(4 * ops.exp(-2 * abs(z.re)), ops.sin(z.im) * ops.cos(z.im))
    is_flat = (abs(z.re) > 20) & (ops.isfinite(z.im) | ops.isinf(z.re))
    return near.unless(is_flat, ops.sign(z.re), fading)


def _roots_beside(z: Parts) -> tuple[Parts, Parts]:
    return sqrt_of(Parts(1 - z.re, -z.im)), sqrt_of(Parts(1 + z.re, z.im))


def _height(z: Parts, left: Parts, right: Parts) -> Tensor:
    """The imaginary part of the arcsine."""
    near = ops.asinh(left.re * right.im - left.im * right.re)
    return ops.copysign(ops.where(_is_far(z), _log_of_size(z) + _LN2, near), z.im)


def _asin(z: Parts) -> Parts:
    left, right = _roots_beside(z)
    across = ops.where(_is_far(z), abs(z.im), left.re * right.re - left.im * right.im)
    return Parts(ops.where(z.re == 0, z.re, ops.atan2(z.re, across)), _height(z, left, right))


def _acos(z: Parts) -> Parts:
    left, right = _roots_beside(z)
    angle = ops.where(_is_far(z), ops.atan2(abs(z.im), z.re), 2 * ops.atan2(left.re, right.re))
    return Parts(ops.where(z.re == 0, math.pi / 2, angle), -_height(z, left, right))


def _acosh(z: Parts) -> Parts:
    turned = _acos(z)
    return Parts(abs(turned.im), ops.copysign(turned.re, z.im))


def _atanh(z: Parts) -> Parts:
    x, y, size = abs(z.re), abs(z.im), ops.hypot(z.re, z.im)
    width = ops.log1p(4 * x / ((1 - x) ** 2 + y * y)) / 4
    width = ops.where((x == 1) & (y < 1e-9), (_LN2 - ops.log(y)) / 2, width)  # y * y may vanish
    near = Parts(ops.where(x == 0, 0, width), ops.atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2)
    fading = ops.where(ops.isinf(size), 0, x / size / size)
    found = near.unless(_is_far(z), fading, ops.where(ops.isnan(y), y, math.pi / 2))
    return Parts(ops.copysign(found.re, z.re), ops.copysign(found.im, z.im))


def _mirrored(function: Callable[[Parts], Parts]) -> Callable[[Parts], Parts]:
    """An odd function's twin, as sin is to sinh."""
    return lambda z: function(z.swapped()).swapped()


def _on_tensors(function: Callable[[Parts], Parts]) -> Callable[[Tensor], Parts]:
    return lambda x: function(Parts.of(x))


_FUNCTIONS: dict[str, Callable[[Parts], Parts]] = {
    "sqrt": sqrt_of,
    "exp": exp_of,
    "expm1": _expm1,
    "log": log_of,
    "log2": lambda z: log_of(z, 2),
    "log10": lambda z: log_of(z, 10),
    "log1p": _log1p,
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "sin": _mirrored(_sinh),
    "cos": lambda z: _cosh(Parts(-z.im, z.re)),
    "tan": _mirrored(_tanh),
    "asin": _asin,
    "acos": _acos,
    "atan": _mirrored(_atanh),
    "asinh": _mirrored(_asin),
    "acosh": _acosh,
    "atanh": _atanh,
}
FORMS.update({name: _on_tensors(function) for name, function in _FUNCTIONS.items()})
