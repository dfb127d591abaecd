"""Draws from a counter-based generator."""

from collections.abc import Sequence
from dataclasses import dataclass

from vkops._capabilities import Capabilities
from vkops._dtypes import FLOAT64, UINT32
from vkops._kernels.codes import Law
from vkops._kernels.common import (
    ceil_div,
    with_doubles,
    with_vectors,
    workgroup_size,
    workgroups_for,
)
from vkops._kernels.dispatch import OUTPUT, VECTOR_BYTES, Dispatch, Input, Output, Value
from vkops._kernels.task import Task
from vkops._spec import Spec

STATE = Spec(4, UINT32)  # a key, and the number of draws so far, of 64 bits each

_GPU_RUN = 4
_WORK_PER_VECTOR, _WORK_PER_REJECTION = 256, 8192


@dataclass(frozen=True)
class Draw(Task):
    """From a state, the values and the next state. Uniform float32 has `choices` steps below 1."""

    output: Spec
    law: Law
    choices: int = 1
    lowest: int = 0  # of integers of at most 32 bits; long ones start at 0

    more_outputs = (STATE,)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        vectors = ceil_div(self.output.nbytes, VECTOR_BYTES)
        high, low = divmod(self.choices - 1, 2**32)
        is_long = self.law is Law.LONG_INTEGER
        run = 1 if device.kind == "cpu" or self.output.dtype == FLOAT64 else _GPU_RUN
        push: dict[str, Value] = {
            "vectors": vectors,
            "kept": 2 ** high.bit_length() - 1 if is_long else -(2**32 // self.choices),
            "rejected": 2**32 % self.choices,
            "lowest": self.lowest,
            "largest": (low, high),
        }
        return [
            Dispatch(
                with_vectors(with_doubles("random/draw", self.output.dtype), device),
                (Input(0), OUTPUT, Output(1)),
                workgroups_for(ceil_div(max(vectors, 1), run), device),
                {"WORKGROUP": workgroup_size(device), "LAW": self.law, "RUN": run},
                push,
                _WORK_PER_VECTOR * vectors,
            )
        ]


@dataclass(frozen=True)
class Rejection(Task):
    """As `Draw`, with two float64 parameters. Each is one number, or one for each value."""

    output: Spec
    law: Law
    first: Spec
    second: Spec

    more_outputs = (STATE,)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        count = self.output.size
        steps = {"first_step": int(self.first.size > 1), "second_step": int(self.second.size > 1)}
        return [
            Dispatch(
                "random/rejection",
                (Input(0), Input(1), Input(2), OUTPUT, Output(1)),
                workgroups_for(count, device),
                {"WORKGROUP": workgroup_size(device), "LAW": self.law},
                {"count": count, **steps},
                _WORK_PER_REJECTION * count,
            )
        ]
