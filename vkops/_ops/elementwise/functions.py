"""The table of smooth functions. A row gives an op its code, export and `vkops check` cases.

Each also has a line in `function`, in shaders/elementwise/float_ops.glsl, and a reference. The
imports are private so that `import *` gives just the rows, to type checkers too.
"""

import math as _math

import numpy as _np

from vkops._ops.elementwise.rows import smooth as _smooth

acos = _smooth("acos", _np.acos, "The inverse cosine, in radians from 0 to pi.")
acosh = _smooth("acosh", _np.acosh, "The inverse hyperbolic cosine; NaN below 1.", example=2.0)
asin = _smooth("asin", _np.asin, "The inverse sine, in radians from -pi/2 to pi/2.")
asinh = _smooth("asinh", _np.asinh, "The inverse hyperbolic sine.")
atan = _smooth("atan", _np.atan, "The inverse tangent, in radians from -pi/2 to pi/2.")
atanh = _smooth("atanh", _np.atanh, "The inverse hyperbolic tangent; NaN beyond -1 and 1.")
cosh = _smooth("cosh", _np.cosh, "The hyperbolic cosine.")
erf = _smooth("erf", _np.vectorize(_math.erf), "The error function.")
erfc = _smooth("erfc", _np.vectorize(_math.erfc), "`1 - erf(x)`, accurate for a large `x` too.")
expm1 = _smooth("expm1", _np.expm1, "`exp(x) - 1`, accurate near 0 too.")
log10 = _smooth("log10", _np.log10, "The logarithm to base 10.", example=1000.0)
log1p = _smooth("log1p", _np.log1p, "`log(1 + x)`, accurate near 0 too.")
log2 = _smooth("log2", _np.log2, "The logarithm to base 2.", example=8.0)
reciprocal = _smooth("reciprocal", _np.reciprocal, "`1 / x`.")
silu = _smooth("silu", lambda x: x / (1 + _np.exp(-x)), "`x * sigmoid(x)`, also called swish.")
sinh = _smooth("sinh", _np.sinh, "The hyperbolic sine.")
tan = _smooth("tan", _np.tan, "The tangent of radians.")
