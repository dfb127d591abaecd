"""Compiled functions."""

from typing import Any

import numpy as np

import vkops
from vkops._bench.case import BenchCase, Workload
from vkops.testing._case import random_array


def _chain(a: Any, b: Any) -> Any:
    return ((a + b) * 0.5 - b) * a + 1.0


def _five_ops(nbytes: int, rng: np.random.Generator) -> Workload:
    operands = [random_array(rng, nbytes // 4, "float32") for _ in range(2)]
    return Workload(vkops.compile(_chain), _chain, operands)


CASES = [BenchCase("five chained float32 ops, compiled", _five_ops, 0.90)]
