"""References for the laws that draw until they accept, one value at a time, from exact chances."""

import itertools
import math
from collections.abc import Callable

# For an attempt's number, its two uniform fractions; or its normal value.
Fractions = Callable[[int], tuple[float, float]]
Normal = Callable[[int], float]

_SMALL_MEAN = 10


def gamma(fractions: Fractions, normal: Normal, shape: float) -> float:
    """Marsaglia and Tsang's."""
    middle = shape - 1 / 3 + (shape < 1)
    for attempt in itertools.count(0, 2):
        x, (u, boost) = normal(attempt), fractions(attempt + 1)
        cube = (1 + x / math.sqrt(9 * middle)) ** 3
        if cube > 0 and math.log(1 - u) < x * x / 2 + middle * (1 - cube + math.log(cube)):
            break
    return middle * cube * (math.pow(1 - boost, 1 / shape) if shape < 1 else 1)


def poisson(fractions: Fractions, normal: Normal, mean: float) -> int:
    def chance(k: int) -> float:
        return math.exp(k * math.log(mean) - mean - math.lgamma(k + 1))

    if mean < _SMALL_MEAN:
        return _inverted(fractions, chance)
    b = 0.931 + 2.53 * math.sqrt(mean)
    top = 1.1239 + 1.1328 / (b - 3.4)
    return _transformed(fractions, chance, -0.059 + 0.02483 * b, b, mean + 0.43, top)


def binomial(fractions: Fractions, normal: Normal, n: int, p: float) -> int:
    def chance(k: int) -> float:
        return math.comb(n, k) * p**k * (1 - p) ** max(n - k, 0)

    if p > 0.5:
        return n - binomial(fractions, normal, n, 1 - p)
    if n * p < _SMALL_MEAN:
        return _inverted(fractions, chance)
    spread = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * spread
    top = (2.83 + 5.1 / b) * spread * chance(math.floor((n + 1) * p))
    return _transformed(fractions, chance, -0.0873 + 0.0248 * b + 0.01 * p, b, n * p + 0.5, top)


def _inverted(fractions: Fractions, chance: Callable[[int], float]) -> int:
    totals, share = itertools.accumulate(map(chance, itertools.count())), fractions(0)[0]
    return next(k for k, total in enumerate(totals) if total > share)


def _transformed(
    fractions: Fractions, chance: Callable[[int], float], a: float, b: float, c: float, top: float
) -> int:
    """Hörmann's transformed rejection."""
    for first, second in map(fractions, itertools.count()):
        edge = 0.5 - abs(first - 0.5)
        k = math.floor((2 * a / edge + b) * (first - 0.5) + c)
        if k >= 0 and (1 - second) * top / (a / edge**2 + b) <= chance(k):
            break
    return k
