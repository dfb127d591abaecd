"""Binary searches of a sorted vector."""

from collections.abc import Sequence
from dataclasses import dataclass

from vkops._capabilities import Capabilities
from vkops._kernels.common import type_code, workgroup_size
from vkops._kernels.reduce.reduction import quad_workgroups
from vkops._plan import OUTPUT, Dispatch, Input, Task
from vkops._spec import Spec

_WORK_PER_PROBE = 128


@dataclass(frozen=True)
class Search(Task):
    """How many of the `sorted` elements come before each element of the second input."""

    output: Spec
    sorted: Spec
    right: bool  # whether equal ones do

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        count, sought = self.sorted.size, self.output.size
        return [
            Dispatch(
                "sort/search",
                (Input(0), Input(1), OUTPUT),
                quad_workgroups(sought, device),
                {"WORKGROUP": workgroup_size(device), "TYPE": type_code(self.sorted.dtype)},
                {"sorted_count": count, "sought_count": sought, "right": self.right},
                _WORK_PER_PROBE * sought * count.bit_length(),
            )
        ]
