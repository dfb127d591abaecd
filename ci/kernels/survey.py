"""Builds the pipelines of every case on the default device, and prints a line of JSON for each."""

import functools
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import vkops as vk
from vkops._bench import cases_by_family
from vkops._bench.runner import default_size, matches
from vkops._capabilities import Capabilities
from vkops._runtime.backend import Program
from vkops._runtime.pipelines import Recipe
from vkops._runtime.programs import Linked
from vkops._variants import Variant
from vkops.testing import Quantized
from vkops.testing._case import Case
from vkops.testing._cases import families, family_cases

_STREAMED = 2**20  # elements that an elementwise case is stretched to, so that its grid is full


@dataclass(frozen=True)
class Finding:
    """The worst of a case's kernels, but for the figures that add up."""

    name: str
    by_default: bool  # whether the rules chose its kernels
    registers: int
    private_memory: int
    per_byte: float | None  # instructions, if memory should bound the case
    new_pipelines: int
    slowest_build: float
    build_seconds: float


class Call(NamedTuple):
    name: str
    function: Callable[..., Any]
    operands: Sequence[Any]  # with specs in place of tensors
    streams: bool = False
    variant: Variant = Variant()


def calls(device: vk.Device) -> Iterator[Call]:
    for family in families():
        for case in family_cases(family):
            yield _checked(case, streams=family == "elementwise")
    for cases in cases_by_family().values():
        for each in cases:
            load = each.build(default_size(device))
            streams = load.operations is None and each.streams
            yield Call(f"bench {each.name}", load.function, load.operands, streams)
    if data := os.environ.get("VKOPS_TEST_DATA"):
        for path in sorted(Path(data, "models").glob("*.tflite")):
            model = vk.tflite.load(path)
            yield Call(f"model {path.stem}", model, [*map(_with_pixels, model.inputs.values())])


def _checked(case: Case, *, streams: bool) -> Call:
    def spec_of(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(spec_of, value))
        if not isinstance(value, np.ndarray | Quantized):
            return value
        quant = value.quant if isinstance(value, Quantized) else None
        return vk.Spec(_STREAMED if streams else value.shape, value.dtype, quant)

    operands = list(map(spec_of, case.args))
    if case.op in ("zeros", "ones", "full"):
        operands[0] = _STREAMED
    elif case.op == "linspace":
        operands[2], streams = _STREAMED, False  # it reads nothing, and is seldom long
    elif case.op == "arange":
        operands = [0, 100, 100 / _STREAMED] if "float" in case.kind else operands
        streams = "float" in case.kind  # a long range does not fit the narrow dtypes
    function = functools.partial(case.function, **case.kwargs)
    return Call(f"check {case.op} {case.kind}", function, operands, streams, case.variant)


def _with_pixels(spec: vk.Spec) -> vk.Spec:
    """Models that take any size of image store one of a single pixel."""
    return vk.Spec((1, 96, 96, 3), spec.dtype) if spec.shape == (1, 1, 1, 3) else spec


def survey(filters: Sequence[str]) -> Iterator[Finding]:
    hardware = vk.default_device()
    backend, steps, seen = hardware._backend, list[Linked](), set[Recipe]()

    def record(linked: Sequence[Linked], device: Capabilities) -> Program:
        steps.extend(linked)
        return Program([], 1)

    def tensor_of(value: Any) -> Any:
        if isinstance(value, vk.Spec):
            return vk.Tensor(value, device, backend.pool.lease(value.nbytes))
        return list(map(tensor_of, value)) if isinstance(value, list) else value

    vars(backend)["program"] = record
    for call in calls(hardware):
        if not matches(call.name, filters):
            continue
        print(call.name, file=sys.stderr, flush=True)  # the last line then names what crashed
        steps.clear()
        with hardware._with(variant=call.variant, tuned={}) as device:
            result = call.function(*map(tensor_of, call.operands))
        if not steps:
            continue
        if not seen:
            # With no pipeline alive, AMD's driver frees its memory for code. The stub never takes
            # that back, and crashes when its 4 GiB are gone.
            backend.pipelines.of([steps[0].recipe])
        found = {step.recipe: backend.pipelines.statistics(step.recipe) for step in steps}
        builds = [found[recipe].build_seconds for recipe in found.keys() - seen]
        seen.update(found)
        finding = Finding(
            call.name,
            call.variant == Variant(),
            max(each.registers or 0 for each in found.values()),
            max(each.private_memory or 0 for each in found.values()),
            None,
            len(builds),
            max(builds, default=0),
            sum(builds),
        )
        if call.streams:
            read = [each for each in call.operands if isinstance(each, vk.Spec)]
            issued = sum(
                (found[step.recipe].instructions or 0) * found[step.recipe].workgroup * x * y
                for step in steps
                for _, (x, y), _ in step.pieces
            )
            finding = replace(finding, per_byte=issued / sum(e.nbytes for e in (*read, result)))
        yield finding


if __name__ == "__main__":
    for each in survey(sys.argv[1:]):
        print(json.dumps(asdict(each)), flush=True)
