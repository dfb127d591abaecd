"""References of the functions of two floats, and of the tests for closeness."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vkops._dtypes import FLOAT16, Array
from vkops.testing._values import Quantized
from vkops.testing.reference._elementwise_conversions import dequantize
from vkops.testing.reference._rules import common_dtype, is_float, narrowed


def _of_floats(function: np.ufunc, *, widened: bool = True) -> Callable[[Any, Any], Array]:
    @np.errstate(all="ignore")
    def reference(a: Any, b: Any) -> Array:
        pair = narrowed(a), narrowed(b)
        dtype = common_dtype(*(x if is_float(x.dtype) else common_dtype(x, FLOAT16) for x in pair))
        floats = (x.astype(dtype).astype(np.float64 if widened else dtype) for x in pair)
        return np.asarray(function(*floats)).astype(dtype)

    return reference


atan2, hypot, logaddexp = _of_floats(np.atan2), _of_floats(np.hypot), _of_floats(np.logaddexp)
copysign, nextafter = _of_floats(np.copysign), _of_floats(np.nextafter, widened=False)


def _real(x: Any) -> Array:
    return (dequantize(x) if isinstance(x, Quantized) else np.asarray(x)).astype(np.float64)


@np.errstate(all="ignore")
def signbit(x: Any) -> Array:
    return np.asarray(np.signbit(_real(x)))


@np.errstate(all="ignore")
def isclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    return np.asarray(np.isclose(_real(a), _real(b), rtol, atol, equal_nan))
