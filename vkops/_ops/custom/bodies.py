"""A few lines of the user's GLSL for one element, as an op."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, final

import numpy as np
from numpy.typing import DTypeLike

from vkops import _pickling
from vkops._dtypes import DTYPES, DType, as_dtype, is_float, is_integer
from vkops._errors import ArgumentError, DTypeError, LimitError, VkopsError
from vkops._kernels.custom import sources
from vkops._kernels.custom.body import Body
from vkops._kernels.custom.mapping import checked_mapping
from vkops._kernels.elementwise.codes import Room
from vkops._ops.core import as_tensor, device_of, upload
from vkops._ops.custom.calling import checked_name, run
from vkops._ops.elementwise.operands import scalar
from vkops._ops.engine import op
from vkops._ops.host_data import host_array
from vkops._plan import Task
from vkops._runtime.device import Device
from vkops._tensor import Tensor, TensorLike

_Declared = tuple[tuple[str, str], ...]  # names, and those of their dtypes
_MOST_OUTPUTS = 4
_ONLY_TENSORS = frozenset({Tensor})


@op
def elementwise(
    body: str,
    *,
    inputs: Mapping[str, DTypeLike],
    outputs: Mapping[str, DTypeLike],
    header: str = "",
    name: str = "elementwise",
) -> ElementwiseKernel:
    """An op that runs the GLSL statements in `body` for each element of its broadcast inputs.

    Args:
        body: sets the outputs. Each name is a scalar `float`, `int`, `uint` or `bool`, widened from
            its dtype and narrowed on the way out. `vk_index` is the element's flat position.
        inputs: the name and dtype of each argument, in order.
        outputs: those of each result. Several come back as a tuple.
        header: GLSL that goes before the body, such as functions and constants.
        name: what errors and profiles call the op.

    >>> gap = vk.elementwise("r = abs(a - b);", inputs={"a": "i2", "b": "i2"}, outputs={"r": "u2"})
    >>> gap([1, 5, 9], 4).tolist()
    [3, 1, 5]
    """
    for argument, text in (("body", body), ("header", header)):
        if not isinstance(text, str):
            raise ArgumentError(f"{argument} must be GLSL text, not {type(text).__name__}")
        sources.within_limit(text)
    taken = _declared("inputs", inputs, Room.OPERANDS)
    given = _declared("outputs", outputs, _MOST_OUTPUTS)
    return ElementwiseKernel(checked_name(name), body, header, taken, given)


@final
class ElementwiseKernel:
    """What `vk.elementwise` returns.

    Attributes:
        name: what errors and profiles call it.
    """

    def __init__(
        self, name: str, body: str, header: str, inputs: _Declared, outputs: _Declared
    ) -> None:
        self.name, self._parts = name, (name, body, header, inputs, outputs)
        self._check, self._several = _check_for(*self._parts), len(outputs) > 1
        self._inputs = {key: as_dtype(dtype) for key, dtype in inputs}

    def __call__(self, *inputs: TensorLike) -> Any:
        """Run it. Numbers and lists take their declared dtypes, and narrower tensors widen."""
        try:
            if len(inputs) != len(self._inputs):
                raise ArgumentError(
                    f"it takes the inputs {', '.join(self._inputs)}, but the call has {len(inputs)}"
                )
            operands: Any = inputs
            if not _ONLY_TENSORS.issuperset(map(type, inputs)):
                device, pairs = device_of(*inputs), zip(inputs, self._inputs.values(), strict=True)
                operands = [_operand(value, dtype, device) for value, dtype in pairs]
            return run(self.name, self._check, operands, (), self._several)
        except VkopsError as error:
            error._op = self.name
            raise

    def __repr__(self) -> str:
        return f"<vkops elementwise kernel {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickling.load, (_pickling.VERSION, "elementwise", *self._parts)


def _declared(argument: str, given: Any, most: int) -> _Declared:
    if not isinstance(given, Mapping) or not given:
        raise ArgumentError(f"{argument} must be a dict of names and dtypes, as {{'x': 'float32'}}")
    if len(given) > most:
        raise LimitError(f"{len(given)} {argument} are past the limit of {most}; use two kernels")
    for key, dtype in given.items():
        if as_dtype(dtype) not in DTYPES:
            raise DTypeError(f"{key!r} cannot be {dtype}, which is for weights only; use int8")
    return tuple((key, as_dtype(dtype).name) for key, dtype in given.items())


@functools.lru_cache(256)
def _check_for(
    name: str, code: str, header: str, inputs: _Declared, outputs: _Declared
) -> Callable[..., Task]:
    """Plans go by their check, so a kernel that is made or unpickled again finds its own."""
    taken, given = ({key: as_dtype(dtype) for key, dtype in each} for each in (inputs, outputs))
    return functools.partial(checked_mapping, Body(name, code, header, taken, given))


def _operand(value: Any, dtype: DType, device: Device | None) -> Tensor:
    """What the dtype cannot stand for keeps its own, for the check to refuse."""
    if type(value) in (bool, int, float):
        return scalar(value, dtype, device)
    if isinstance(value, list | tuple | range) or (
        isinstance(value, np.ndarray | np.generic) and value.itemsize == 8
    ):
        array = host_array(value, dtype)
        is_exact = is_integer(dtype) and not is_float(np.asarray(value).dtype)
        if is_exact or is_float(dtype) or not array.size:
            return upload(array, None, device)
    return as_tensor(value, device)
