"""What a benchmark case is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Workload:
    """A call to time: `function(*operands)`, with the operands already on the device.

    `reference(*operands)` takes the host values and gives the expected result.
    """

    function: Callable[..., Any]
    reference: Callable[..., Any]
    operands: Sequence[Any]
    tolerance: Mapping[str, Any] = field(default_factory=dict)  # keywords of assert_matches
    operations: int | None = None  # a multiply and an add count as two; None if memory-bound


@dataclass(frozen=True)
class BenchCase:
    """`build(nbytes, rng)` makes a workload whose largest operand has about `nbytes`."""

    name: str
    build: Callable[[int, np.random.Generator], Workload]
    target: float | None = None  # on a GPU, as a share of a device copy's GB/s
