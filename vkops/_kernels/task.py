"""What an op hands to the runtime once its checks have passed."""

from __future__ import annotations

import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from vkops._capabilities import Capabilities
from vkops._kernels.dispatch import Dispatch
from vkops._spec import Spec
from vkops._variants import Variant

if TYPE_CHECKING:  # they would slow `import vkops`
    from vkops._kernels.elementwise.chain import Chain
    from vkops._kernels.index_map import View


class Task(ABC):
    """An op that passed its checks. All but `output` and `dispatches` is optional.

    What a task offers to absorb must leave every bit of its results as it was.
    """

    more_outputs: tuple[Spec, ...] = ()

    if TYPE_CHECKING:  # a field of most tasks

        @property
        def output(self) -> Spec: ...

    @abstractmethod
    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        """The work that fills the outputs. Not called when they are empty.

        The runtime divides each dispatch as far as its `work` and the device ask for.
        """

    def variants(self, device: Capabilities) -> Iterable[Variant]:
        """What `dispatches` can be asked for, through `device.variant`, beside its own choice."""
        return ()

    @property
    def outputs(self) -> tuple[Spec, ...]:
        return self.output, *self.more_outputs

    @property
    def extents(self) -> tuple[int, ...]:
        """What the best variant depends on, beside the kernels that the rules choose."""
        return (self.output.size,)

    @property
    def unfused(self) -> Task:
        """The task before it absorbed anything, if its variant can change a float's last place."""
        return self

    @property
    def checks(self) -> bool:
        """Whether it can report a fault, and so must run even if nothing reads its results."""
        return False

    @property
    def unread(self) -> Collection[int]:
        """The inputs that no dispatch binds."""
        return ()

    @property
    def overwrites(self) -> Collection[int]:
        """The inputs that the output may share memory with."""
        return ()

    def with_view(self, index: int, view: View, device: Capabilities) -> Task | None:
        """This task reading input `index` through `view`, if it can and that is no slower.

        It is asked for each input once, before any steps are offered.
        """
        return None

    def with_steps_before(self, index: int, chain: Chain, device: Capabilities) -> Task | None:
        """This task computing input `index` itself, from the inputs that `chain` names.

        The first of those takes the place of `index`, and the others follow the task's own.
        """
        return None

    def with_steps_after(self, chain: Chain, output: Spec, device: Capabilities) -> Task | None:
        """This task supplying its results to `chain`, whose inputs follow the task's own."""
        return None


@dataclass(frozen=True)
class Alias(Task):
    """The task of an op that gives its first operand's bytes another spec."""

    output: Spec

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        return ()


class Update(Task):
    """A task whose output is the memory of input 0, of which it changes a part."""

    @property
    def overwrites(self) -> Collection[int]:
        return (0,)


def planned(task: Task, device: Capabilities) -> Sequence[Dispatch]:
    if not any(spec.size for spec in task.outputs):
        return ()
    return task.dispatches(tuned_for(task, device))


def tuned_for(task: Task, device: Capabilities) -> Capabilities:
    """`device` with the variant that tuning chose for this task, if it chose one."""
    if device.tuned and (name := device.tuned.get(shape_class(task, device))):
        for variant in task.unfused.variants(device):
            if str(variant) == name:
                return replace(device, variant=variant)
    return device


def shape_class(task: Task, device: Capabilities) -> str:
    """A name for the tasks that get the same kernels, and whose sizes are within a doubling."""
    task = task.unfused
    kernels = [
        (each.shader, [*map(int, each.constants.values())]) for each in task.dispatches(device)
    ]
    sizes = ",".join(str(size.bit_length()) for size in task.extents)
    return f"{sizes} {zlib.crc32(repr(kernels).encode()):08x}"
