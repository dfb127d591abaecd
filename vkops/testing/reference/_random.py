"""The reference of `vk.random`: the first draw from a seed."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._dtypes import Array
from vkops.testing.reference import _rejection

__all__ = ["default_rng"]

_WORD = 2**32

# The four words of each of so many vectors, at some attempt.
_Words = Callable[[int, int], Array]


def default_rng(seed: int, method: str, *args: Any, size: int, **options: Any) -> Array:
    """`vk.random.default_rng(seed).method(...)`, for the methods that have a kernel."""
    key = np.random.SeedSequence([seed]).generate_state(2).tolist()

    def words(vectors: int, attempt: int) -> Array:
        return philox([np.arange(vectors), attempt, 0, 0], key)

    laws: dict[str, Callable[..., Array]] = {
        "random": _uniforms,
        "standard_normal": _normals,
        "integers": _integers,
        "gamma": functools.partial(_one_by_one, _rejection.gamma),
        "poisson": functools.partial(_one_by_one, _rejection.poisson),
        "binomial": functools.partial(_one_by_one, _rejection.binomial),
    }
    return laws[method](words, size, *args, **options)


def philox(counter: list[Any], key: list[int]) -> Array:
    """Philox4x32-10, with a last axis for the four words."""
    words: list[Array] = [np.array(each, np.uint64) for each in np.broadcast_arrays(*counter)]
    a, b, c, d = words
    for turn in range(10):
        left, right = c * 0xCD9E8D57, a * 0xD2511F53
        a = left >> 32 ^ b ^ (key[0] + turn * 0x9E3779B9) % _WORD
        c = right >> 32 ^ d ^ (key[1] + turn * 0xBB67AE85) % _WORD
        b, d = left & _WORD - 1, right & _WORD - 1
    return np.stack([a, b, c, d], -1)


def _longs(words: _Words, size: int) -> Array:
    """Pairs of 64-bit numbers, enough for `size` of them."""
    halves = words(-(-size // 2), 0)
    return np.asarray(halves[:, 1::2] << 32 | halves[:, ::2])


def _uniforms(words: _Words, size: int, dtype: DTypeLike = "float64") -> Array:
    if np.dtype(dtype) == np.float64:
        return (_longs(words, size).ravel()[:size] >> 11) / 2**53
    return ((words(-(-size // 4), 0).ravel()[:size] >> 8) / 2**24).astype(np.float32)


def _normals(words: _Words, size: int, dtype: DTypeLike = "float64") -> Array:
    if np.dtype(dtype) == np.float64:
        first, second = _longs(words, size).T
        radius = np.sqrt(-2 * np.log(1 - (first >> 11) / 2**53))
        rest = ((second << 2 >> 11) / 2**53 - 0.5) * (np.pi / 2)
        turned = np.exp(1j * rest) * np.array([1, 1j, -1, -1j])[second >> 62]
        return np.asarray(radius * turned).view(np.float64)[:size]
    first, second = words(-(-size // 4), 0).reshape(-1, 2).T
    share = (first >> 1).astype(np.float32) / 2**31 + 2.0**-32
    radius, angle = np.sqrt(-2 * np.log(share, dtype=np.float64)), second * (2 * np.pi / _WORD)
    pairs = np.stack([radius * np.cos(angle), radius * np.sin(angle)], -1)
    return pairs.ravel()[:size].astype(np.float32)


def _one_by_one(law: Callable[..., float], words: _Words, size: int, *parameters: float) -> Array:
    """Each value has a vector of its own, at each attempt."""

    @functools.cache
    def drawn(attempt: int) -> tuple[list[list[float]], list[float]]:
        def own(vectors: int, _: int) -> Array:
            return words(vectors, attempt)

        fractions, normals = _uniforms(own, 2 * size), _normals(own, 2 * size)
        return fractions.reshape(-1, 2).tolist(), normals[::2].tolist()

    def value(at: int) -> float:
        return law(
            lambda attempt: drawn(attempt)[0][at],
            lambda attempt: drawn(attempt)[1][at],
            *parameters,
        )

    return np.array([*map(value, range(size))])


def _integers(words: _Words, size: int, low: int, high: int, dtype: DTypeLike = "int64") -> Array:
    choices = high - low
    found, missing = np.zeros(size, np.uint64), np.ones(size, bool)
    attempt = 0
    while missing.any():
        if choices <= _WORD:
            products = words(-(-size // 4), attempt).ravel()[:size] * choices
            drawn, refused = products >> 32, products % _WORD < _WORD % choices
        else:
            lows, highs = words(-(-size // 2), attempt).reshape(-1, 2)[:size].T
            drawn = (highs << 32 | lows) & 2 ** (choices - 1).bit_length() - 1
            refused = drawn > choices - 1
        found, missing = np.where(missing, drawn, found), missing & refused
        attempt += 1
    return (found + low % 2**64).astype(dtype)
