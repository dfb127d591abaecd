"""Each law of the random generator. No operand has a dtype here, so the kind is "seed"."""

from collections.abc import Iterator

import numpy as np

from vkops.testing._case import Case


def cases(rng: np.random.Generator) -> Iterator[Case]:
    seed, size = int(rng.integers(2**62)), {"size": 9001}
    for floats in (size, {**size, "dtype": "float32"}):
        yield Case("default_rng", "seed", (seed, "random"), floats)
        yield Case("default_rng", "seed", (seed, "standard_normal"), floats, {"ulp": 16})
    yield Case("default_rng", "seed", (seed, "integers", -(2**30) - 9, 2**30), size)
    yield Case("default_rng", "seed", (seed, "integers", -5, 2**40), {**size, "dtype": "int64"})
    # Each has one way for small parameters and one for large.
    for law in ("poisson", 3), ("poisson", 40), ("binomial", 12, 0.3), ("binomial", 90, 0.6):
        yield Case("default_rng", "seed", (seed, *law), {"size": 301})
    for shape in 0.5, 7:
        yield Case("default_rng", "seed", (seed, "gamma", shape), {"size": 301}, {"rtol": 1e-12})
