"""References of the table of smooth functions. All that is public here is exported."""

import math as _math

import numpy as _np

from vkops.testing.reference._elementwise_unary import unary as _unary

acos = _unary("acos", _np.acos)
acosh = _unary("acosh", _np.acosh)
asin = _unary("asin", _np.asin)
asinh = _unary("asinh", _np.asinh)
atan = _unary("atan", _np.atan)
atanh = _unary("atanh", _np.atanh)
cosh = _unary("cosh", _np.cosh)
erf = _unary("erf", _np.vectorize(_math.erf, otypes=[float]))
erfc = _unary("erfc", _np.vectorize(_math.erfc, otypes=[float]))
expm1 = _unary("expm1", _np.expm1)
log10 = _unary("log10", _np.log10)
log1p = _unary("log1p", _np.log1p)
log2 = _unary("log2", _np.log2)
reciprocal = _unary("reciprocal", lambda x: 1 / x)
silu = _unary("silu", lambda x: _np.maximum(x, -1e3) / (1 + _np.exp(-x)))
sinh = _unary("sinh", _np.sinh)
tan = _unary("tan", _np.tan)
