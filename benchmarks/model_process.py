"""Times one model in a new process, NumPy in to NumPy out, and pickles what it found.

A first call is honest only in a new process, and LiteRT's GPU back end can crash the one it is in.
"""

import functools
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import TypeAlias

from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from benchmarks import onnx_peer
from vkops import tflite
from vkops._bench.case import Timing, measure, random_values
from vkops._cli.run import load_model
from vkops._dtypes import Array
from vkops.testing._values import Quantized

Call: TypeAlias = Callable[[], list[Array]]


@dataclass(frozen=True)
class Found:
    first_call: float  # seconds, with loading the file
    timing: Timing
    outputs: list[Array]


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def inputs_of(path: Path) -> list[Array]:
    if is_onnx(path):
        return onnx_peer.inputs_of(path)
    values = random_values(list(tflite.load(path).inputs.values()))
    return [each.stored if isinstance(each, Quantized) else each for each in values]


def on_vkops(path: Path, inputs: Sequence[Array]) -> Call:
    model = load_model(path)
    return lambda: [each.numpy() for each in model(*inputs)]


def on_litert(path: Path, inputs: Sequence[Array], kernels: str = "AUTO") -> Call:
    interpreter = Interpreter(
        str(path), num_threads=os.cpu_count(), experimental_op_resolver_type=OpResolverType[kernels]
    )
    interpreter.allocate_tensors()
    sources = [each["index"] for each in interpreter.get_input_details()]
    results = [each["index"] for each in interpreter.get_output_details()]

    def run() -> list[Array]:
        for index, array in zip(sources, inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in results]

    return run


def on_litert_gpu(path: Path, inputs: Sequence[Array]) -> Call:
    model = CompiledModel.from_file(str(path), HardwareAccelerator.GPU | HardwareAccelerator.CPU)
    sources, results = model.create_input_buffers(0), model.create_output_buffers(0)
    details = Interpreter(str(path)).get_output_details()

    def run() -> list[Array]:
        for buffer, array in zip(sources, inputs, strict=True):
            buffer.write(array)
        model.run_by_index(0, sources, results)
        return [
            buffer.read(int(each["shape"].prod()), each["dtype"]).reshape(each["shape"])
            for buffer, each in zip(results, details, strict=True)
        ]

    return run


RUNTIMES: dict[str, Callable[[Path, Sequence[Array]], Call]] = {
    "vkops": on_vkops,
    "LiteRT": on_litert,
    "LiteRT GPU": on_litert_gpu,
    "ONNX Runtime": functools.partial(onnx_peer.on_provider, "CPU"),
    "ONNX Runtime WebGPU": functools.partial(onnx_peer.on_provider, "WebGpu"),
}


def main() -> None:
    runtime, path, budget, report = sys.argv[1:]
    inputs = inputs_of(Path(path))
    start = perf_counter()
    call = RUNTIMES[runtime](Path(path), inputs)
    call()
    first_call = perf_counter() - start
    Path(report).write_bytes(pickle.dumps(Found(first_call, *measure(call, float(budget)))))
