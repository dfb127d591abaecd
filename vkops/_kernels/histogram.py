"""Counts the elements that fall in each bin, reading them once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vkops._capabilities import Capabilities
from vkops._dtypes import INT64, DType
from vkops._kernels.common import ceil_div, type_code, with_doubles, workgroup_size
from vkops._kernels.dispatch import OUTPUT, VECTOR_BYTES, Dispatch, Input
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import literal
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Task
from vkops._spec import Spec

_SLOTS = 4096  # the words of shared memory that every device has
_MOST_COPIES = 32  # one for each bank
_BUSY_GPU, _BUSY_CPU = 1024, 8  # workgroups
_FEWEST_ROUNDS, _MOST_ROUNDS = 8, 64  # enough to pay for clearing and adding up the slots
_WORK_PER_PROBE = 32


@dataclass(frozen=True)
class Counting(Task):
    """The second input has the bins' edges. Without one, an element is its own bin's number."""

    x: Spec
    bins: int
    edge_dtype: DType | None = None  # float32, float64, or else that of `x`

    @property
    def output(self) -> Spec:
        return Spec(self.bins, INT64)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        zeros = Elementwise(self.output, plain_step(Op.CONVERT, [literal(np.array(False))], INT64))
        return [*zeros.dispatches(device), *([self._counting(device)] if self.x.size else [])]

    def _counting(self, device: Capabilities) -> Dispatch:
        is_cpu, has_edges = device.kind == "cpu", self.edge_dtype is not None
        tallies = 256 if self.x.dtype.itemsize == 1 else self.bins
        copies = 1 if is_cpu else min(max(_SLOTS // tallies, 1), _MOST_COPIES)
        workgroup = workgroup_size(device)
        turns = ceil_div(self.x.nbytes, VECTOR_BYTES * workgroup)
        wanted = turns // (_BUSY_CPU if is_cpu else _BUSY_GPU)
        rounds = min(max(wanted, _FEWEST_ROUNDS), _MOST_ROUNDS)
        constants = {
            "WORKGROUP": workgroup,
            "TYPE": type_code(self.x.dtype),
            "HAS_EDGES": has_edges,
            "EDGE_TYPE": type_code(self.x.dtype if self.edge_dtype is None else self.edge_dtype),
            "SLOTS": _SLOTS if tallies <= _SLOTS else 1,
        }
        push = {
            "count": self.x.size,
            "bins": self.bins,
            "rounds": rounds,
            "copy_bits": copies.bit_length() - 1,
        }
        buffers = Input(0), OUTPUT, Input(int(has_edges))
        work = _WORK_PER_PROBE * self.x.size * (self.bins.bit_length() if has_edges else 1)
        shader = with_doubles(
            "statistics/count", self.x.dtype if self.edge_dtype is None else self.edge_dtype
        )
        return Dispatch(shader, buffers, ceil_div(turns, rounds), constants, push, work)
