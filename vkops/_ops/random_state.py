"""NumPy's older way to draw: `RandomState`, and functions that share one for each device."""

from __future__ import annotations

import contextvars
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Concatenate, ParamSpec, TypeVar

from numpy.typing import DTypeLike

from vkops._arguments import ShapeLike
from vkops._dtypes import INT64
from vkops._ops.decorators import op
from vkops._ops.random import Generator, first_state
from vkops._runtime.device import Device, default_device
from vkops._tensor import Tensor, TensorLike

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_shared: dict[Device, RandomState] = {}


class RandomState(Generator):
    """A `Generator` that also has the older names of its methods, and can be seeded again.

    >>> vk.random.RandomState(0).rand(2, 3).shape
    (2, 3)
    """

    def seed(self, seed: int | Sequence[int] | None = None) -> None:
        """Start the stream again. Without a `seed`, it is one that has not been seen."""
        self._state[...] = first_state(seed)

    @op
    def rand(self, *shape: int) -> Tensor:
        """`random`, with an argument for the size of each axis."""
        return self.random(shape)

    @op
    def randn(self, *shape: int) -> Tensor:
        """`standard_normal`, with an argument for the size of each axis."""
        return self.standard_normal(shape)

    @op
    def randint(
        self,
        low: TensorLike,
        high: TensorLike | None = None,
        size: ShapeLike | None = None,
        dtype: DTypeLike = INT64,
    ) -> Tensor:
        """`integers` from `low` up to, but never, `high`."""
        return self.integers(low, high, size, dtype)

    @op
    def random_sample(self, size: ShapeLike | None = None) -> Tensor:
        """`random`."""
        return self.random(size)


def of_shared_state(
    method: Callable[Concatenate[RandomState, Arguments], Result],
) -> Callable[Arguments, Result]:
    @functools.wraps(method)
    def function(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if (device := default_device()) not in _shared:
            # Outside any trace, which would make it again on each call.
            made = contextvars.Context().run(RandomState, device=device)
            _shared.setdefault(device, made)
        return method(_shared[device], *args, **kwargs)

    signature = inspect.signature(method)
    vars(function)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values()][1:]
    )
    function.__module__, function.__qualname__ = "vkops.random", method.__name__
    return function
