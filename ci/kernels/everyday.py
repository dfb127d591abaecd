"""Everyday calls, and how well each must fill a chip."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import vkops as vk
from benchmarks.smollm2 import CONFIG
from ci.kernels.calls import llama, llama_operands


class Everyday(NamedTuple):
    name: str
    function: Callable[..., Any]
    operands: Sequence[Any]  # with specs in place of tensors
    dispatches: int  # at most, and so for the barriers between them
    waves: int = 8  # at least, on each SIMD of a large chip
    loads: int = 4  # in flight at least
    per_core: float = 1  # workgroups at least
    multiplies: float = 0  # their least share of the main loop, on a large chip
    without: Sequence[str] = ()  # features
    is_made: bool = False  # whether `function` only makes the one to call


def everyday_calls() -> Iterator[Everyday]:
    for family in (_attention, _thin_products, _large_products, _reductions, _others, _tokens):
        yield from family()


def _attention() -> Iterator[Everyday]:
    for dtype in ("float32", "float16"):
        for heads, key_heads, tokens, keys, size in (
            (16, 16, 2048, 2048, 64),
            (32, 8, 512, 512, 128),
            (12, 12, 197, 197, 64),
            (12, 12, 64, 64, 32),
            (9, 3, 32, 32, 64),
            (9, 3, 1, 200, 64),
            (9, 3, 1, 2048, 64),
            (32, 8, 1, 4096, 128),
        ):
            q, k = vk.Spec((heads, tokens, size), dtype), vk.Spec((key_heads, keys, size), dtype)
            name = f"attention {dtype}, {heads} heads of {size}, {tokens} by {keys}"
            yield Everyday(name, functools.partial(vk.attention, causal=True), (q, k, k), 2)


def _weights(dtype: str, columns: int, depth: int) -> vk.Spec:
    quants = {
        "int8": vk.Quant(np.ones(columns), axis=0),
        "int4": vk.Quant(np.ones((columns, depth // 32)), 0, 1, 32),
    }
    return vk.Spec((columns, depth), dtype, quants.get(dtype))


def _thin_products() -> Iterator[Everyday]:
    pairs = ("float32", "float32"), ("float16", "float16"), ("float32", "int4"), ("float16", "int8")
    for rows in (1, 4, 5, 8, 16, 32, 63):
        for columns, depth in ((1536, 576), (4096, 4096)):
            for x, w in pairs:
                operands = vk.Spec((rows, depth), x), _weights(w, columns, depth)
                name = f"linear {x} by {w}, {rows} x {depth} by {columns}"
                yield Everyday(name, vk.linear, operands, 2, per_core=1 + (rows > 4))
        for dtype in ("float32", "int8"):
            operands = vk.Spec((rows, 4096), dtype), vk.Spec((4096, 4096), dtype)
            name = f"matmul {dtype}, {rows} x 4096 by 4096"
            yield Everyday(name, vk.matmul, operands, 2, per_core=1 + (rows > 4))


def _large_products() -> Iterator[Everyday]:
    """They keep many sums in registers, and so run few waves."""
    for dtype, is_plain in (("float32", True), ("int8", True), ("float16", False), ("int8", False)):
        name = f"matmul {dtype}, 4096 cubed, {'plain' if is_plain else 'cooperative'}"
        call = Everyday(name, vk.matmul, [vk.Spec((4096, 4096), dtype)] * 2, 1, waves=4)
        yield call._replace(multiplies=0.75, without=["cooperative_matrix"]) if is_plain else call
    deep = vk.Spec((1024, 200_000), "float32")
    yield Everyday("linear float32, 1024 x 200000 by 1024", vk.linear, (deep, deep), 2, 4)


def _reductions() -> Iterator[Everyday]:
    million, square = (10**6,), (1024, 1024)
    for op, dtype, shape, axis, dispatches in (
        *(("sum", dtype, million, None, 2) for dtype in ("float32", "float16", "int32", "uint8")),
        ("sum", "float32", (2**24,), None, 2),
        ("max", "float32", million, None, 2),
        ("argmax", "float32", million, None, 2),
        ("sum", "float32", square, 1, 1),
        ("argmax", "float32", square, 1, 1),
        ("sum", "float32", (1024, 1025), 1, 1),
        ("sum", "float32", (64, 16384), 1, 2),
        ("sum", "float32", square, 0, 2),
        ("mean", "float32", (32, 49, 1280), 1, 1),
        ("var", "float32", (2**24,), None, 3),
        ("std", "float32", square, 1, 1),
        ("softmax", "float32", (49152,), -1, 3),
        ("softmax", "float32", (32, 49152), -1, 3),
        ("softmax", "float32", square, -1, 1),
    ):
        name = f"{op} {dtype}, {' x '.join(map(str, shape))}{f', axis {axis}' * (len(shape) > 1)}"
        function = functools.partial(getattr(vk, op), axis=axis)
        yield Everyday(name, function, [vk.Spec(shape, dtype)], dispatches)


def _others() -> Iterator[Everyday]:
    for dtype in ("float32", "float16", "uint8"):
        for side in (2048, 2049):
            x = vk.Spec((side, side), dtype)
            # Shared memory holds all that is in flight, so its size bounds the waves.
            name = f"transpose {dtype}, {side} x {side}"
            yield Everyday(name, lambda x: x.T.copy(), [x], 1, waves=5)
    for op in (vk.rms_norm, vk.layer_norm):
        for rows, length in ((512, 4096), (128, 32768)):
            norm = vk.Spec((rows, length), "float32"), vk.Spec(length, "float32")
            yield Everyday(f"{op.__name__} float32, {rows} x {length}", op, norm, 1)
    for shape in ((49152,), (32, 32000), (2**20,)):
        name = f"top_k float32, 40 of {' x '.join(map(str, shape))}"
        yield Everyday(name, vk.top_k, (vk.Spec(shape, "float32"), 40), 3)


def _tokens() -> Iterator[Everyday]:
    layers = CONFIG["num_hidden_layers"]
    for dtype in ("float16", "int4"):
        model, operands = functools.partial(llama, dtype, layers), llama_operands(1, dtype, layers)
        yield Everyday(f"SmolLM2 {dtype}, one token", model, operands, 240, is_made=True)
