"""A case's ops as a graph of ggml's. Each gets its operands in ggml's own layout."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from benchmarks.peers import counterpart, require
from benchmarks.peers.ggml.library import Backend, Graph
from benchmarks.series import Series, Value
from vkops._bench.case import Timing
from vkops._dtypes import Array, is_float
from vkops.testing import Quantized

_ASCENDING = 0


def _unary(op: str) -> Callable[["Ops", Value], int]:
    return lambda ops, x: ops.graph(op, ops.node(x))


def _binary(op: str) -> Callable[["Ops", Value, Value], int]:
    def build(ops: "Ops", a: Value, b: Value) -> int:
        require(isinstance(a, Value) and isinstance(b, Value), "a scalar")
        return ops.graph(op, ops.node(a), ops.node(b))

    return build


def _along_rows(op: str, *options: int) -> Callable[..., int]:
    def build(ops: "Ops", x: Value, axis: int | None = -1) -> int:
        require(axis in (-1, x.spec.ndim - 1) and x.spec.dtype == np.float32, "this axis or dtype")
        return ops.graph(op, ops.node(x), *options)

    return build


class Ops:
    def __init__(self, graph: Graph, inputs: Sequence[Array]) -> None:
        self.graph, self._inputs = graph, inputs
        self.nodes: dict[int, int] = {}
        self.dtype: Any = None  # of the result, if it is not the series's own
        self.arranged: Callable[[Array], Array] = lambda flat: flat

    def node(self, x: Value) -> int:
        require(is_float(x.spec.dtype), x.spec.dtype.name)
        if x.index not in self.nodes:
            self.nodes[x.index] = self.graph.input(self._inputs[x.index])
        return self.nodes[x.index]

    def _array(self, x: Value) -> Array:
        require(x.index < len(self._inputs), "an operand that is computed")
        return self._inputs[x.index]

    add, subtract, multiply, divide = map(_binary, ("add", "sub", "mul", "div"))
    exp, sigmoid, silu, gelu = map(_unary, ("exp", "sigmoid", "silu", "gelu_erf"))
    softmax, cumsum = map(_along_rows, ("soft_max", "cumsum"))

    def argmax(self, x: Value, axis: int | None = None) -> int:
        self.dtype = np.int32
        return _along_rows("argmax")(self, x, axis)

    def sum(self, x: Value, axis: int | None = None) -> int:
        return (
            _along_rows("sum")(self, x) if axis is None else _along_rows("sum_rows")(self, x, axis)
        )

    def rms_norm(self, x: Value, weight: Value) -> int:
        return self.graph("mul", self.graph("rms_norm", self.node(x), 1e-6), self.node(weight))

    def layer_norm(self, x: Value, weight: Value, bias: Value) -> int:
        scaled = self.graph("mul", self.graph("norm", self.node(x), 1e-5), self.node(weight))
        return self.graph("add", scaled, self.node(bias))

    def transpose(self, x: Value, axes: Sequence[int]) -> int:
        require(len(axes) == 4, "this rank")
        targets = (3 - list(axes).index(3 - axis) for axis in range(4))
        return self.graph("cont", self.graph("permute", self.node(x), *targets))

    def argsort(self, x: Value) -> int:
        """It leaves equal elements in any order."""

        def stable(flat: Array) -> Array:
            indices = flat.reshape(x.spec.shape)
            found = np.take_along_axis(self._array(x), indices, -1)
            runs = np.cumsum(found != np.roll(found, 1, -1), -1)
            return np.take_along_axis(indices, np.lexsort((indices, runs)), -1)

        self.dtype, self.arranged = np.int32, stable
        return _along_rows("argsort", _ASCENDING)(self, x)

    def top_k(self, x: Value, k: int) -> int:
        """It gives only indices, in any order."""

        def values(indices: Array) -> Array:
            found = np.take_along_axis(self._array(x), indices.reshape(*x.spec.shape[:-1], k), -1)
            return -np.sort(-found)

        self.dtype, self.arranged = np.int32, values
        return self.graph("top_k", self.node(x), k)

    def linear(self, x: Value, w: Value) -> int:
        stored = self._array(w)
        return self._product(x, Quantized(stored, w.spec.quant) if w.spec.quant else stored)

    def matmul(self, a: Value, b: Value) -> int:
        if b.spec.ndim == 1:
            return self.linear(b, a)
        require(b.spec.ndim == 2 and is_float(b.spec.dtype), "such a matrix")
        return self._product(a, self._array(b).T)

    def _product(self, x: Value, w: Array | Quantized) -> int:
        require(is_float(x.spec.dtype), "integer activations")
        self.dtype, activations = np.float32, self._array(x).astype(np.float32)
        operands = self.graph.input(w), self.graph.input(activations)
        return self.graph.in_float32(self.graph("mul_mat", *operands))

    def attention(self, q: Value, k: Value, v: Value, scale: float, causal: bool = False) -> int:
        (heads, tokens, size), keys = q.spec.shape, k.spec.shape[1]
        mask = self.graph.input(hidden_keys(tokens, keys)) if causal else 0
        queries = self.graph.input(self._array(q).astype(np.float32))
        self.dtype = np.float32
        self.arranged = lambda flat: flat.reshape(tokens, heads, size).swapaxes(0, 1)
        operands = queries, self.node(k), self.node(v), mask
        return self.graph.in_float32(self.graph("flash_attn_ext", *operands, scale, 0.0, 0.0))


def hidden_keys(tokens: int, keys: int) -> Array:
    """A causal mask, where the last query belongs to the last key."""
    is_seen = np.tri(tokens, keys, keys - tokens, bool)
    return np.where(is_seen, 0, -math.inf).astype(np.float16)


def time(backend: Backend, series: Series, budget: float) -> tuple[Timing, Array]:
    with backend.graph() as graph:
        ops = Ops(graph, series.inputs)
        for index, step in enumerate(series.steps, len(series.inputs)):
            require(ops.dtype is None, "an op after one that changes the layout")
            build = counterpart(ops, step.op, step.args, step.kwargs)
            ops.nodes[index] = last = build(*step.args, **step.kwargs)
        result = series.steps[-1].result
        timing, flat = graph.time(last, budget, ops.dtype or result.dtype)
    return timing, ops.arranged(flat).reshape(result.shape)
