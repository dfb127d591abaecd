"""ggml's C interface, with NumPy's order of axes."""

import contextlib
import ctypes
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import require
from vkops._bench.case import Timing, measure
from vkops._dtypes import Array
from vkops._quant import channels
from vkops.testing import Quantized

_TYPES = {"float32": 0, "float16": 1, "int32": 26, "int64": 27, "bfloat16": 30}
_BLOCKED = {"int4": 2, "int8": 8}  # Q4_0 and Q8_0
_BLOCK, _MOST_NODES = 32, 4096
_WEIGHTS, _FLOAT32_SUMS = 1, 10
_RESULTS: dict[str, Any] = {
    **dict.fromkeys(["version", "backend_dev_description"], ctypes.c_char_p),
    **dict.fromkeys(["backend_supports_op", "gallocr_alloc_graph"], ctypes.c_bool),
    "graph_n_nodes": ctypes.c_int,
}


class _Settings(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("memory", ctypes.c_void_p), ("lazy", ctypes.c_bool))


class Backend:
    def __init__(self, libraries: Path, device_name: str) -> None:
        self._library = ctypes.CDLL(str(libraries / "libggml.so.1"))
        registry = self.call("backend_load", bytes(next(libraries.rglob("libggml-vulkan.so"))))
        count = self.call("backend_reg_dev_count", registry) if registry else 0
        for device in (self.call("backend_reg_dev_get", registry, n) for n in range(count)):
            if self.call("backend_dev_description", device).decode() == device_name:
                self.handle = self.call("backend_dev_init", device, 0)
                break
        else:
            raise RuntimeError(f"ggml does not see {device_name}")
        # It spins while it waits. That must not take a core from a software driver's threads.
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))

    def call(self, name: str, *arguments: Any) -> Any:
        """Pointers are integers, and every integer is passed in 64 bits."""
        function = getattr(self._library, f"ggml_{name}")
        function.restype = _RESULTS.get(name, ctypes.c_int64)
        kinds: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_float}
        return function(*(kinds[type(a)](a) if type(a) in kinds else a for a in arguments))

    def version(self) -> str:
        return str(self.call("version").decode())

    @contextlib.contextmanager
    def graph(self) -> Iterator["Graph"]:
        with contextlib.ExitStack() as frees:
            yield Graph(self, frees)


class Graph:
    """Calling it makes a node: `graph("add", a, b)` is `ggml_add(context, a, b)`."""

    def __init__(self, backend: Backend, frees: contextlib.ExitStack) -> None:
        self._backend, self._call, self._frees = backend, backend.call, frees
        self._nodes, self._inputs = (
            self._owned("free", "init", _Settings(2**25, None, True)) for _ in range(2)
        )
        self._graph = self("new_graph_custom", _MOST_NODES, False)
        self._values: dict[int, Array] = {}

    def __call__(self, op: str, *arguments: Any) -> int:
        return int(self._call(op, self._nodes, *arguments))

    def _owned(self, free: str, make: str, *arguments: Any) -> int:
        made = int(self._call(make, *arguments))
        self._frees.callback(self._call, free, made)
        return made

    def input(self, value: Array | Quantized) -> int:
        kinds = _BLOCKED if isinstance(value, Quantized) else _TYPES
        require(value.dtype.name in kinds and len(value.shape) <= 4, value.dtype.name)
        sizes = (*value.shape[::-1], 1, 1, 1, 1)[:4]
        tensor = int(self._call("new_tensor_4d", self._inputs, kinds[value.dtype.name], *sizes))
        data = _in_blocks(value) if isinstance(value, Quantized) else value
        self._values[tensor] = np.ascontiguousarray(data)
        return tensor

    def in_float32(self, node: int) -> int:
        """Have a product summed in float32, as ours are."""
        self._call("prec_set_acc", node, _FLOAT32_SUMS)
        return node

    def order(self, *nodes: int) -> None:
        """Have these computed before any that come later, whether or not those read them."""
        for node in nodes:
            self._call("build_forward_expand", self._graph, node)

    def time(self, result: int, budget: float, dtype: Any) -> tuple[Timing, Array]:
        """Of the whole graph, with its inputs in place. The result is flat."""
        call, backend = self._call, self._backend.handle
        call("set_output", result)
        self.order(result)
        nodes = (
            call("graph_node", self._graph, n) for n in range(call("graph_n_nodes", self._graph))
        )
        require(all(call("backend_supports_op", backend, each) for each in nodes), "these operands")
        inputs = self._owned(
            "backend_buffer_free", "backend_alloc_ctx_tensors", self._inputs, backend
        )
        call("backend_buffer_set_usage", inputs, _WEIGHTS)
        for tensor, array in self._values.items():
            call("backend_tensor_set", tensor, array.ctypes.data, 0, array.nbytes)
        memory = call("backend_get_default_buffer_type", backend)
        call("gallocr_alloc_graph", self._owned("gallocr_free", "gallocr_new", memory), self._graph)
        timing, _ = measure(
            lambda: call("backend_graph_compute_async", backend, self._graph),
            budget,
            lambda: call("backend_synchronize", backend),
        )
        found = np.empty(call("nbytes", result), np.uint8)
        call("backend_tensor_get", result, found.ctypes.data, 0, found.size)
        return timing, found.view(dtype)


def _in_blocks(w: Quantized) -> Array:
    """A block is a float16 scale and its steps. Two 4-bit ones that share a byte are 16 apart."""
    shape: Sequence[int] = w.shape
    scales, zero_points = channels(w.quant)
    is_plain = w.quant.block_size == _BLOCK or (w.quant.axis, w.quant.block_size) == (0, None)
    require(is_plain and not zero_points.any() and shape[-1] % _BLOCK == 0, "such weights")
    steps = w.stored.astype(np.int8).reshape(shape[0], -1, _BLOCK)
    if w.dtype.name == "int4":
        low, high = np.split((steps + 8).view(np.uint8), 2, -1)
        steps = low | high << 4
    scales = np.broadcast_to(scales.reshape(shape[0], -1, 1), (*steps.shape[:2], 1))
    return np.concatenate([scales.astype(np.float16).view(np.uint8), steps.view(np.uint8)], -1)
