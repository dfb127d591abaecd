"""Times .tflite models, NumPy in to NumPy out, beside LiteRT on the CPU."""

import importlib.metadata
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.comparison import Row, attempt
from vkops import tflite
from vkops._bench.runner import Measurement, Runner
from vkops._bench.timing import Timing, measure
from vkops._dtypes import Array
from vkops.testing import assert_matches
from vkops.testing._case import random_array

_MISSING = "missing: ai-edge-litert is not installed, so no model can be checked"
_FLOAT_SLACK = 1e-4  # of an output's range


def litert_version() -> str:
    try:
        return f"{importlib.metadata.version('ai-edge-litert')} on {os.cpu_count()} CPU threads"
    except importlib.metadata.PackageNotFoundError:
        return _MISSING


def compare_model(runner: Runner, path: Path) -> Row:
    """LiteRT's reference kernels give the expected result; its fast ones are what is timed."""
    rng, name = np.random.default_rng(0), path.stem
    inputs: list[Array] = []
    if litert_version() == _MISSING:
        return Row(Measurement("models", name, error=_MISSING))

    def ours() -> Measurement:
        model = tflite.load(path, device=runner.device)
        inputs.extend(random_array(rng, spec.shape, spec.dtype) for spec in model.inputs.values())
        timing, outputs = measure(lambda: [each.numpy() for each in model(*inputs)], runner.budget)
        expected = _litert(path, inputs, "BUILTIN_REF")()
        for output, wanted in zip(outputs, expected, strict=True):
            slack = _FLOAT_SLACK * np.ptp(wanted) if wanted.dtype.kind == "f" else 0
            assert_matches(output, wanted.astype(output.dtype), atol=slack)
        return Measurement("models", name, timing)

    def theirs() -> Timing:
        return measure(_litert(path, inputs, "AUTO"), runner.budget)[0]

    measured = runner.reporting_errors("models", name, ours)
    return Row(measured) if measured.error else Row(measured, {"LiteRT": attempt(theirs)})


def _litert(path: Path, inputs: Sequence[Array], kernels: str) -> Callable[[], list[Any]]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        str(path), num_threads=os.cpu_count(), experimental_op_resolver_type=OpResolverType[kernels]
    )
    interpreter.allocate_tensors()
    sources = [each["index"] for each in interpreter.get_input_details()]
    results = [each["index"] for each in interpreter.get_output_details()]

    def run() -> list[Any]:
        for index, array in zip(sources, inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in results]

    return run
