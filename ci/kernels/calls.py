"""The calls whose kernels are judged, and the dispatches that a call makes."""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import vkops as vk
from benchmarks.smollm2 import CONFIG, shapes
from examples import generate, photo
from vkops._bench import cases_by_family
from vkops._capabilities import Capabilities
from vkops._ops.engine import dense
from vkops._runtime.backend import Program
from vkops._runtime.programs import Linked
from vkops._storage import Storage
from vkops.testing import Quantized
from vkops.testing._case import Case
from vkops.testing._cases import families, family_cases

_STREAMED = 2**20  # elements that an elementwise case is stretched to, so that its grid is full


class Call(NamedTuple):
    name: str
    function: Callable[..., Any]
    operands: Sequence[Any]  # with specs in place of tensors
    values: Callable[[], Sequence[Any]] | None = None  # the operands, if memory should bound it
    case: Case | None = None
    without: Sequence[str] = ()  # features


def calls(nbytes: int) -> Iterator[Call]:
    """Those of `vkops check`, of `vkops bench` at this size, the examples and the public models."""
    for family in families():
        for case in family_cases(family):
            if not case.waits:
                yield _checked(case, streams=family == "elementwise")
    for cases in cases_by_family().values():
        for each in cases:
            load = each.build(nbytes)
            streams = load.operations is None and each.streams
            values = load.drawn if streams else None
            yield (call := Call(f"bench {each.name}", load.function, load.operands, values))
            if "float64" in each.name:
                yield call._replace(name=f"emulated {each.name}", without=["float64"])
    yield from _examples()
    if data := os.environ.get("VKOPS_TEST_DATA"):
        for path in sorted(Path(data, "models").glob("*.tflite")):
            model = vk.tflite.load(path)
            yield Call(f"model {path.stem}", model, [*map(_with_pixels, model.inputs.values())])


def _examples() -> Iterator[Call]:
    pixels = vk.Spec((1, 512, 512, 3), "float32")
    yield Call("example photo", functools.partial(photo.blend, vk), [pixels])
    layers = 2  # the others have the second's kernels
    for dtype in (*generate.FLOATS, "int8", "int4"):
        model = functools.partial(_call_llama, dtype, layers)
        for name, tokens in (("a token", 1), ("a prompt", 32)):
            operands = llama_operands(tokens, dtype, layers)
            yield Call(f"example SmolLM2 {dtype}, {name}", model, operands)


def llama(dtype: str, layers: int) -> Callable[..., Any]:
    """The compiled function of `examples/generate.py`, with weights of zero."""
    arrays = {name: np.zeros(shape, "bfloat16") for name, shape in shapes().items()}
    return generate.Llama(CONFIG | {"num_hidden_layers": layers}, arrays, dtype).candidates


def llama_operands(tokens: int, dtype: str, layers: int) -> list[Any]:
    slots = vk.Spec((2048, 6, 64), dtype if dtype in generate.FLOATS else "float16")
    return [vk.Spec(tokens, "int32"), vk.Spec(tokens, "int32"), [slots] * layers]


def _call_llama(dtype: str, layers: int, *operands: Any) -> Any:
    return llama(dtype, layers)(*operands)


def _checked(case: Case, *, streams: bool) -> Call:
    args = list(case.args)
    if case.op in ("zeros", "ones", "full"):
        args[0] = _STREAMED
    elif case.op == "linspace":
        args[2], streams = _STREAMED, False  # it reads nothing, and is seldom long
    elif case.op == "arange":
        args = [0, 100, 100 / _STREAMED] if "float" in case.kind else args
        streams = "float" in case.kind  # a long range does not fit the narrow dtypes

    def spec_of(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(spec_of, value))
        if not isinstance(value, np.ndarray | Quantized):
            return value
        quant = value.quant if isinstance(value, Quantized) else None
        return vk.Spec(_STREAMED if streams else value.shape, value.dtype, quant)

    def stretched(value: Any) -> Any:
        if isinstance(value, Quantized):
            return Quantized(stretched(value.stored), value.quant)
        return np.resize(value, _STREAMED) if isinstance(value, np.ndarray) else value

    def function(*operands: Any) -> Any:
        result = case.function(*operands, **case.kwargs)
        return dense(result) if isinstance(result, vk.Tensor) else result  # a view has no kernel

    values = (lambda: list(map(stretched, args))) if streams else None
    return Call(f"check {case.op} {case.kind}", function, list(map(spec_of, args)), values, case)


def _with_pixels(spec: vk.Spec) -> vk.Spec:
    """Models that take any size of image store one of a single pixel."""
    return vk.Spec((1, 96, 96, 3), spec.dtype) if spec.shape == (1, 1, 1, 3) else spec


def unfilled(operand: Any, device: vk.Device) -> Any:
    """The operand, with a tensor of junk in place of each spec."""
    if isinstance(operand, vk.Spec):
        return vk.Tensor._of(operand, Storage(device, device._backend.pool.lease(operand.nbytes)))
    return [unfilled(each, device) for each in operand] if isinstance(operand, list) else operand


@contextlib.contextmanager
def intercepted(device: vk.Device, change: Callable[[Linked], Linked | None]) -> Iterator[None]:
    """Inside, each dispatch that is planned runs as `change` gives it, or else not at all."""
    backend, original = device._backend, device._backend.program

    def program(steps: Sequence[Linked], capabilities: Capabilities) -> Program:
        return original([changed for step in steps if (changed := change(step))], capabilities)

    with mock.patch.object(backend, "program", program):
        yield


@contextlib.contextmanager
def recording(device: vk.Device) -> Iterator[list[Linked]]:
    """Gathers the dispatches that are planned inside. They run as usual."""
    steps: list[Linked] = []

    def noted(step: Linked) -> Linked:
        steps.append(step)
        return step

    with intercepted(device, noted):
        yield steps


def reading_zeros(device: vk.Device) -> contextlib.AbstractContextManager[Any]:
    """A stub runs no copy, so what the host reads back would be junk that differs between runs."""
    return mock.patch.object(device._backend.staging, "download", lambda _, array: array.fill(0))


def invocations(step: Linked) -> int:
    return step.recipe.workgroup * sum(math.prod(piece.grid) for piece in step.pieces)


def planned(call: Call, hardware: vk.Device) -> tuple[list[Linked], Any]:
    """A call's dispatches, which are neither built nor run, and its result."""
    steps: list[Linked] = []
    device = hardware._with(tuned={})._without(*call.without)  # it has no plans yet
    planning = call.case.planning(device) if call.case else device
    with planning as device, intercepted(device, steps.append), reading_zeros(device):
        return steps, call.function(*unfilled(list(call.operands), device))
