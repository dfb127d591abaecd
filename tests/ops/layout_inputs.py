"""Inputs and a comparison that the layout tests share."""

import math

import harness
import numpy as np

DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "float16", "float32"]
WIDTHS = ["uint8", "float16", "float32"]  # the kernels see only an element's size


def noise(shape, dtype, seed=0):
    """Random bits, so floats include subnormals and NaNs with payloads."""
    dtype = np.dtype(dtype)
    data = np.random.default_rng(seed).bytes(math.prod(shape) * dtype.itemsize)
    if dtype == "bool":
        return (np.frombuffer(data, np.uint8) > 127).reshape(shape)
    return np.frombuffer(data, dtype).reshape(shape)


def check(device, op, *args, **kwargs):
    return harness.check(device, op, *args, tolerance={"bitwise": True}, **kwargs)
