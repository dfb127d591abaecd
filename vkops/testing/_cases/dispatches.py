"""The ways to run a kernel that small calls never take: in pieces, by address, and as on a GPU."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vkops._capabilities import Capabilities, Trait
from vkops.testing._case import (
    KINDS,
    Case,
    attention_case,
    random_array,
    random_case,
    random_weights,
    weights_case,
)

_RANGE = 2**16  # bytes; each call below has a larger tensor


def in_pieces(device: Capabilities) -> dict[str, Any]:
    return as_on_a_gpu(device) | {"work_limit": 2**18}


def by_address(device: Capabilities) -> dict[str, Any]:
    """A device without addresses never uses them, and runs the case as usual."""
    narrow = replace(device.limits, max_buffer_range=_RANGE)
    return {"limits": narrow} if Trait.ADDRESSES in device.traits else {}


def as_on_a_gpu(device: Capabilities) -> dict[str, Any]:
    """A CPU otherwise runs few of the kernels that use subgroups."""
    return {"kind": "discrete"} if device.kind == "cpu" else {}


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for as_if in (in_pieces, by_address, as_on_a_gpu):
        yield from (replace(case, as_if=as_if) for case in _one_for_each_engine(rng))


def _one_for_each_engine(rng: np.random.Generator) -> Iterator[Case]:
    floats, integers = (random_array(rng, (5, 4100), each) for each in ("float32", "int32"))
    yield Case("add", "int32", (integers[:, None], integers[:2]))
    yield Case("transpose", "uint8", (random_array(rng, (260, 259), "uint8"),))
    yield Case("sum", "int32", (integers,))
    yield Case("argmax", "float32", (floats,))
    yield Case("var", "float32", (floats,), tolerance={"ulp": 4})
    yield Case("softmax", "float32", (floats.ravel(),), tolerance={"ulp": 8, "atol": 2e-38})
    yield Case("rms_norm", "float32", (floats,), tolerance={"ulp": 4, "atol": 1e-5})
    yield Case("cumsum", "int32", (integers, 1))
    yield Case("argsort", "float32", (floats.ravel(),))
    yield Case("top_k", "float32", (floats, 20))
    yield random_case(rng, "linear", KINDS["float32"], (20, 400), (48, 400), (48,))
    w = random_weights(rng, (40, 4096), "int4", 1, 32)
    yield weights_case(rng, "linear", (4096,), "float32", w)
    yield attention_case(rng, "float32", (2, 40, 64), (2, 150, 64))
