"""Benchmarks of norms, attention, products with quantized weights and non-max suppression."""

import math
from functools import partial
from typing import Any

import numpy as np

import vkops
from vkops._bench.case import BenchCase, Workload, within
from vkops._dtypes import ROWS, Array, as_dtype
from vkops._quant import Quant, channels
from vkops._spec import Spec
from vkops.testing import Quantized, reference

_FULL_SIZE = 2**28  # the `nbytes` at which attention is on 2,048 tokens
_HEAD, _BLOCK = 64, 32
_SCALE = 1 / (9 * math.sqrt(_HEAD))  # random operands are about 3, so scores are about 1


def _along_rows(op: str, dtype: str, length: int, parameters: int) -> BenchCase:
    def build(nbytes: int) -> Workload:
        x = Spec((max(nbytes // Spec(length, dtype).nbytes, 1), length), dtype)
        operands = [x, *[Spec(length, dtype)] * parameters]
        return Workload(
            getattr(vkops, op), getattr(reference, op), operands, within(ulp=4, atol=1e-5)
        )

    return BenchCase(f"{op} {dtype}, last axis of {length}", build, 0.8)


def _attention(q: Spec, k: Spec, operations: int | None, **keywords: Any) -> Workload:
    function, expected = (
        partial(m.attention, scale=_SCALE, **keywords) for m in (vkops, reference)
    )
    tolerance = within(ulp=1, atol=5e-3 if q.dtype == "float16" else 3e-5)
    return Workload(function, expected, [q, k, k], tolerance, operations)


def _prompt(dtype: str, *, causal: bool) -> BenchCase:
    def build(nbytes: int) -> Workload:
        heads, tokens = 16, max(2048 * math.isqrt(nbytes) // math.isqrt(_FULL_SIZE), 1)
        x = Spec((heads, tokens, _HEAD), dtype)
        return _attention(x, x, (2 if causal else 4) * x.size * tokens, causal=causal)

    return BenchCase(
        f"attention {dtype}, {'causal' if causal else 'all pairs'}", build, streams=False
    )


def _one_query(nbytes: int) -> Workload:
    keys = max(nbytes // 4 // Spec((32, _HEAD), "float16").nbytes, 1)
    return _attention(Spec((32, 1, _HEAD), "float16"), Spec((32, keys, _HEAD), "float16"), None)


def _weights(
    dtype: str, activations: str, *, one_vector: bool, target: float | None = None
) -> BenchCase:
    """int8 has a scale for each row, and int4 one for each block."""

    def build(nbytes: int) -> Workload:
        count = 8 * nbytes // ROWS[as_dtype(dtype)].bits if one_vector else nbytes // 16
        side = max(math.isqrt(count) // _BLOCK, 1) * _BLOCK
        scales = np.linspace(1, 2, side, dtype=np.float32) / math.sqrt(side)
        quant = Quant(scales / 128, axis=0)
        if dtype == "int4":
            quant = Quant(
                np.broadcast_to(scales[:, None] / 8, (side, side // _BLOCK)), 0, 1, _BLOCK
            )
        x = Spec((side,) if one_vector else (side, side), activations)
        tolerance = within(ulp=1, atol=2e-2 if activations == "float16" else 2e-4)
        operations = None if one_vector else 2 * side**3
        return Workload(
            vkops.linear, _by_rows, [x, Spec((side, side), dtype, quant)], tolerance, operations
        )

    name = f"linear {activations}, {'one vector' if one_vector else 'square'} by {dtype} weights"
    return BenchCase(name, build, target, streams=False)


def _layer(rows: int, depth: int, columns: int, dtype: str) -> BenchCase:
    """One of a small language model, at any `nbytes`. Quantized weights take float32."""

    def build(nbytes: int) -> Workload:
        scales = np.full((columns, depth // _BLOCK), 1 / 8)
        w = Spec((columns, depth), dtype, Quant(scales, 0, 1, _BLOCK) if dtype == "int4" else None)
        x = Spec((rows, depth), "float32" if w.quant else dtype)
        operations = 2 * rows * w.size if rows > 1 else None
        return Workload(
            vkops.linear, reference.linear, [x, w], within(ulp=1, atol=2e-3), operations
        )

    return BenchCase(f"linear {dtype}, {rows} x {depth} by {columns}", build, streams=False)


def _by_rows(x: Array, w: Quantized) -> Array:
    """The reference on a few rows of w at a time, as all their real values could fill the host."""
    scales, quant, step = channels(w.quant)[0], w.quant, 1024
    parts = (
        Quantized(
            w.stored[at : at + step], Quant(scales[at : at + step], 0, quant.axis, quant.block_size)
        )
        for at in range(0, len(scales), step)
    )
    return np.concatenate([np.asarray(reference.linear(x, part)) for part in parts], -1)


CASES: list[BenchCase] = [
    _along_rows("layer_norm", "float32", 1024, 2),
    _along_rows("rms_norm", "float32", 4096, 1),
    _along_rows("log_softmax", "float32", 1024, 0),
    _prompt("float32", causal=False),
    _prompt("float16", causal=False),
    _prompt("float16", causal=True),
    BenchCase("attention float16, one query", _one_query, 0.5, streams=False),
    _weights("int8", "float32", one_vector=True, target=0.8),
    _weights("int4", "float32", one_vector=True, target=0.6),  # its scales add a quarter
    _weights("int4", "float16", one_vector=False),
    *(
        _layer(rows, 576, 1536, dtype)
        for rows in (1, 8, 32)
        for dtype in ("float32", "float16", "int4")
    ),
    *(_layer(256, 512, 512, dtype) for dtype in ("float32", "float16")),
]


def _suppression(name: str, lists: int, length: int, picks: int) -> BenchCase:
    def indices(ops: Any) -> Any:
        options = {"max_outputs": picks, "iou_threshold": 0.5}
        return lambda boxes, scores: ops.non_max_suppression(boxes, scores, **options)[0]

    def build(nbytes: int) -> Workload:
        count = min(length, max(nbytes // 16, 1))
        operands = [Spec((count, 4), "float32"), Spec((lists, count), "float32")]
        return Workload(indices(vkops), indices(reference), operands)

    return BenchCase(f"non_max_suppression float32, {name}", build, streams=False)


CASES += [
    _suppression("100 of 8400 boxes", 1, 8400, 100),
    _suppression("10 of 1917 boxes for 90 classes", 90, 1917, 10),
]
