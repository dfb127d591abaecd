"""ncnn on the same Vulkan device, in a process of its own, since some of its layers crash.

Its Python module cannot keep a tensor on the device. So the time of a case is what each further
copy of the work adds to a network, which leaves upload and readback out, as for vkops.
"""

import importlib.metadata
import multiprocessing
import os
import signal
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.peers import MissingError, counterpart, require
from benchmarks.peers.ncnn_layers import Layer, Layers
from benchmarks.series import Series
from vkops._bench.case import Timing
from vkops._dtypes import Array, is_float

_SAMPLES = 3
_MOST_COPIES = 512
_SLOW_SECONDS = 2  # a run this long is its own one sample, with no warm-up
_PATIENCE_SECONDS = 60  # for one case, beyond what --seconds asks for
_IN_PLACE = {"BinaryOp", "UnaryOp", "ReLU", "Sigmoid", "GELU", "Softmax"}  # given one operand

_Line = tuple[str, list[str], list[str], str]  # a layer's kind, inputs, outputs and parameters


class NcnnPeer:
    def __init__(self, device_name: str) -> None:
        try:
            self.version = importlib.metadata.version("ncnn")
        except importlib.metadata.PackageNotFoundError:
            raise MissingError("ncnn is not installed") from None
        self._worker = _new_worker()
        names = self._worker.submit(_device_names).result()
        if device_name not in names:
            raise MissingError(f"ncnn does not see {device_name}")
        self._device = names.index(device_name)

    def time(self, series: Series, budget: float) -> tuple[Timing, Array]:
        _layers(series)  # refuses what it lacks before the data is sent
        process = self._worker.submit(os.getpid).result()
        patience = _PATIENCE_SECONDS + 10 * budget
        try:
            return self._worker.submit(_time, series, self._device, budget).result(patience)
        except TimeoutError:
            os.kill(process, signal.SIGKILL)
            self._worker = _new_worker()
            raise RuntimeError(f"ncnn did not finish in {patience:.0f} s") from None
        except BrokenProcessPool:
            self._worker = _new_worker()
            raise RuntimeError("ncnn crashed") from None


def _new_worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _silence)


def _silence() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # ncnn describes every device


def _device_names() -> list[str]:
    import ncnn

    return [ncnn.get_gpu_info(index).device_name() for index in range(ncnn.get_gpu_count())]


def _layers(series: Series) -> list[Layer]:
    dtypes = {series.steps[-1].result.dtype, *(each.dtype for each in series.inputs)}
    require(all(is_float(dtype) for dtype in dtypes), "integer tensors")
    require(all(dtype != np.float64 for dtype in dtypes), "float64")  # it would use float32
    makers = Layers(series.inputs)
    layers = [
        counterpart(makers, step.op, step.args, step.kwargs)(*step.args, **step.kwargs)
        for step in series.steps
    ]
    require(len(layers) == 1 or all(each.keeps_order for each in layers), "a change of layout")
    return layers


def _time(series: Series, device: int, budget: float) -> tuple[Timing, Array]:
    once, result = _seconds(_network(series, 1, device))
    base, copies = statistics.median(once), 1
    while True:
        copies *= 2 if copies == 1 else 4
        totals, _ = _seconds(_network(series, copies, device))
        if min(totals) - base > max(base / 2, budget / 10) or copies >= _MOST_COPIES:
            break
    if min(totals) <= base:
        raise RuntimeError("its time is lost in the noise of upload and readback")
    timing = Timing.of([(total - base) / (copies - 1) for total in totals])
    return timing, result.reshape(series.steps[-1].result.shape)


def _seconds(run: Callable[[], Array]) -> tuple[list[float], Array]:
    start = perf_counter()
    result, samples = run(), []
    if (first := perf_counter() - start) > _SLOW_SECONDS:
        return [first], result
    for _ in range(_SAMPLES):
        start = perf_counter()
        run()
        samples.append(perf_counter() - start)
    return samples, result


def _network(series: Series, copies: int, device: int) -> Callable[[], Array]:
    import ncnn

    layers = _layers(series)
    net = ncnn.Net()
    is_half = series.inputs[0].dtype == np.float16
    net.opt.use_vulkan_compute = True
    net.opt.use_fp16_storage = net.opt.use_fp16_packed = is_half
    net.opt.use_fp16_arithmetic = net.opt.use_bf16_storage = net.opt.use_bf16_packed = False
    net.set_vulkan_device(device)
    lines = _lines(layers, len(series.inputs), copies)
    with tempfile.TemporaryDirectory() as folder:
        weights = Path(folder, "weights.bin")
        weights.write_bytes(b"".join(layer.weights for layer in layers) * copies)
        if net.load_param_mem(_param_text(lines)) or net.load_model(str(weights)):
            raise RuntimeError("ncnn could not load the network")
    for layer in net.layers():
        require(layer.support_vulkan, f"{layer.type} on Vulkan")
    first, last = layers[0], layers[-1]
    batch: dict[str, Any] = {"batch_index": 0} if first.batched else {}
    arrays = {
        name: np.ascontiguousarray(first.arrange(series.inputs[int(name)]), np.float32)
        for name in net.input_names()
    }
    # A clone has the padding between channels that ncnn's upload counts on.
    mats = {name: ncnn.Mat(array, **batch).clone() for name, array in arrays.items()}

    def run() -> Array:
        extractor = net.create_extractor()
        for name, mat in mats.items():
            extractor.input(name, mat)
        status, output = extractor.extract(lines[-1][2][0])
        if status:
            raise RuntimeError(f"ncnn returned {status}")
        return last.restore(np.array(output.numpy(**batch)))

    return run


def _lines(layers: Sequence[Layer], input_count: int, copies: int) -> list[_Line]:
    """The work `copies` times over, with the last line's output depending on every copy."""
    used = sorted({value.index for layer in layers for value in layer.operands})
    names = {index: str(index) for index in used if index < input_count}
    lines: list[_Line] = [("Input", [], [name], "") for name in names.values()]
    # An in-place layer would first clone a shared input, so it gets the last copy's output.
    in_place = layers[0].kind in _IN_PLACE and len(layers[0].operands) == 1
    kept = ""
    for copy in range(copies):
        for index, layer in enumerate(layers, input_count):
            names[index] = output = f"{index}.{copy}"
            parameters = " ".join(f"{key}={value}" for key, value in layer.parameters.items())
            operands = [names[value.index] for value in layer.operands]
            lines.append((layer.kind, operands, [output], parameters))
        if in_place:
            names[layers[0].operands[0].index] = output
        elif kept:
            lines.append(("Noop", [kept, output], [f"kept.{copy}"], ""))
        kept = lines[-1][2][0]
    return _with_splits(lines)


def _with_splits(lines: Sequence[_Line]) -> list[_Line]:
    """In ncnn, one layer at most may read each blob."""
    readers = Counter(name for _, inputs, _, _ in lines for name in inputs)
    branches = {name: [f"{name}/{n}" for n in range(count)] for name, count in readers.items()}
    result: list[_Line] = []
    for kind, inputs, outputs, parameters in lines:
        own = [branches[name].pop() if readers[name] > 1 else name for name in inputs]
        result.append((kind, own, outputs, parameters))
        result += [("Split", [n], list(branches[n]), "") for n in outputs if readers[n] > 1]
    return result


def _param_text(lines: Sequence[_Line]) -> str:
    header = ["7767517", f"{len(lines)} {sum(len(outputs) for _, _, outputs, _ in lines)}"]
    rows = (
        " ".join(map(str, (kind, index, len(inputs), len(outputs), *inputs, *outputs, parameters)))
        for index, (kind, inputs, outputs, parameters) in enumerate(lines)
    )
    return "\n".join([*header, *rows, ""])
