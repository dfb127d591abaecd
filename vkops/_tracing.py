"""Each thread's tracing context, which takes ops while `validate` or `compile` runs a function.

It never changes a tensor. Where it must follow one through assignments, it keeps a stand-in.
"""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias

from vkops._dtypes import Array
from vkops._errors import NoValuesError, VkopsError
from vkops._kernels.task import Task
from vkops._runtime.device import Device
from vkops._runtime.launch import Launch
from vkops._spec import Spec
from vkops._storage import Storage

if TYPE_CHECKING:
    from vkops._registry import Tensor

Sync: TypeAlias = Callable[["Tensor"], None]


class Recorder(ABC):
    """Takes ops in a device's place, and owns the tensors without values that they return."""

    device: Device | None = None
    label: str | None = None  # names the work, for profiles

    @abstractmethod
    def record(self, task: Task, operands: Sequence[Tensor]) -> list[Tensor]:
        """A tensor without values for each of the task's outputs."""

    def checked(self, call: Hashable, check: Callable[[], Task]) -> Task:
        """The task of a call. A recorder may give that of an equal call before it."""
        return check()

    def no_values(self) -> VkopsError:
        """The error for reading one of its tensors."""
        return NoValuesError(
            "a tensor from tracing in vk.compile, or from checking in vk.validate, has no values; "
            "return it and read it afterwards, or choose with vk.where"
        )


class Context(Recorder):
    """A recorder that also sees the work on tensors that have values."""

    op: str | None = None  # the public op that is running; the outermost, if one calls another
    reads_views = False  # if not, it is shown a dense copy of each view that an op reads

    def call_op(
        self, name: str, op: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        self.op = name
        try:
            return op(*args, **kwargs)
        finally:
            self.op = None

    @abstractmethod
    def upload(self, array: Array, spec: Spec, device: Device | None) -> Tensor: ...

    @abstractmethod
    def run(self, call: Hashable, launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
        """The results of an op whose operands all have values."""

    @abstractmethod
    def target(self, x: Tensor) -> Tensor:
        """What an assignment to `x` changes."""

    def follow(self, copy: Tensor, x: Tensor, pull: Sync, push: Sync) -> None:
        """Have `copy` act as a view of `x`. `pull` updates it from `x`; `push` is the reverse."""

    def written(self, storage: Storage) -> None:
        """Hear of an assignment."""

    def operand(self, x: Tensor) -> Tensor:
        """What an op reads for `x`."""
        return x

    def source(self, x: Tensor) -> Tensor:
        """What the host reads for `x`."""
        return x

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        token = _context.set(self)
        try:
            yield
        finally:
            _context.reset(token)


_context: ContextVar[Context | None] = ContextVar("tracing", default=None)
tracing = _context.get


def is_validating() -> bool:
    context = tracing()
    return context is not None and context.device is None


@contextlib.contextmanager
def labelled(name: str) -> Iterator[None]:
    """Give this name to the ops traced inside, such as those that make up a model's layer."""
    if (context := tracing()) is None:
        yield
        return
    before, context.label = context.label, name
    try:
        yield
    finally:
        context.label = before
