"""Numbers for the shaders too. build_shaders.py runs this file, so it imports nothing of ours."""

from enum import IntEnum


class Fft(IntEnum):
    FINE_ROOTS = 1024  # a long transform's root is the product of one of these and a coarse one
