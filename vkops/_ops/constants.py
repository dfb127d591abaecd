"""Constants, dtypes, and the parts of NumPy that serve for tensors as they are."""

import math

import ml_dtypes
import numpy as np

from vkops._tensor import Tensor

e, inf, nan, newaxis, pi = math.e, math.inf, math.nan, None, math.pi

ndarray = Tensor

# These are NumPy's types, so `vk.int8(1)` works.
bool = bool_ = np.bool
int_ = intp = np.int64
int8, int16, int32, int64 = np.int8, np.int16, np.int32, np.int64
uint8, uint16, uint32, uint64 = np.uint8, np.uint16, np.uint32, np.uint64
float16, float32, float64, bfloat16 = np.float16, np.float32, np.float64, ml_dtypes.bfloat16
complex64, complex128 = np.complex64, np.complex128

inexact, complexfloating, generic = np.inexact, np.complexfloating, np.generic
iscomplexobj, isrealobj, iterable = np.iscomplexobj, np.isrealobj, np.iterable
promote_types, typecodes = np.promote_types, np.typecodes
dtype, issubdtype, number, floating = np.dtype, np.issubdtype, np.number, np.floating
integer, signedinteger, unsignedinteger = np.integer, np.signedinteger, np.unsignedinteger
shape, size, ndim, isscalar = np.shape, np.size, np.ndim, np.isscalar
s_, ndindex, errstate, seterr = np.s_, np.ndindex, np.errstate, np.seterr
diag_indices, tril_indices, triu_indices = np.diag_indices, np.tril_indices, np.triu_indices
printoptions, set_printoptions = np.printoptions, np.set_printoptions
