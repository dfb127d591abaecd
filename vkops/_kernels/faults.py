"""Errors that only the device can see. A kernel reports one by the number of its site."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vkops._capabilities import Capabilities
from vkops._dtypes import BOOL
from vkops._errors import IndexRangeError, VkopsError
from vkops._kernels.common import ceil_div, workgroup_size, workgroups_for
from vkops._kernels.dispatch import FAULTS, Dispatch, Input
from vkops._kernels.task import Task
from vkops._spec import Spec, interning


class Site(NamedTuple):
    op: str
    error: type[VkopsError] = IndexRangeError
    message: str = ""  # none for an index, whose message has its value

    @property
    def number(self) -> int:
        """Never 0, which stands for no fault."""
        with interning:
            if self not in _numbers:
                _sites.append(self)
                _numbers[self] = len(_sites)
            return _numbers[self]


_sites: list[Site] = []
_numbers: dict[Site, int] = {}


def site_of(number: int) -> Site:
    return _sites[number - 1]


@dataclass(frozen=True)
class Require(Task):
    """Reports a fault unless all of its operand's bools are true. Its output has no meaning."""

    count: int
    site: Site
    output: Spec = Spec((), BOOL)  # noqa: RUF009

    @property
    def checks(self) -> bool:
        return True

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        groups = workgroups_for(ceil_div(self.count, 4), device)
        constants = {"WORKGROUP": workgroup_size(device), "CHECKS": True}
        push = {"count": self.count, "site": self.site.number}
        return [Dispatch("layout/require", (Input(0), FAULTS), groups, constants, push)]
