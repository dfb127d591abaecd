"""The layers of transformers and detectors, on every dtype that each takes and on each kernel."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vkops._dtypes import BOOL, DTYPES, QUANTIZED_DTYPES
from vkops._kernels.attention import COOPERATIVE_TILES, SHARED_TILES
from vkops._variants import Kernel, Tile, Variant
from vkops.testing._case import (
    Case,
    attention_case,
    moderate,
    random_array,
    random_quantized,
    random_weights,
    weights_case,
)

NORMALIZED = {"ulp": 4, "atol": 1e-5}  # for weights and biases of a few units
LOGARITHMS = {"ulp": 2, "atol": 1e-6}
# Attention's direct tiles are made to measure. These are the forms that they take on a GPU.
DIRECT_TILES = (
    Tile(Kernel.DIRECT, rows=64, columns=16, down=32, across=2),
    Tile(Kernel.DIRECT, rows=2, columns=16, down=1, across=2, along=4),
)

_OPTIONS = {"max_outputs": 20, "iou_threshold": 0.2, "score_threshold": 0}


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for family in (_norms, _attention, _embeddings, _weights, _suppression):
        yield from family(rng)


def _attention(rng: np.random.Generator) -> Iterator[Case]:
    keywords: dict[str, Any] = {
        "mask": rng.random((37, 70)) < 0.9,
        "causal": True,
        "length": np.array([70, 45], np.int32),
    }
    for dtype in ("float32", "float16", "bfloat16", "float64"):
        yield attention_case(rng, dtype, (2, 4, 37, 32), (2, 2, 70, 32), **keywords)
    yield attention_case(rng, "float16", (6, 1, 32), (2, 600, 32), length=np.array(555, np.int32))
    for tile in (*DIRECT_TILES, SHARED_TILES[2], COOPERATIVE_TILES[-1]):
        case = attention_case(rng, "float16", (2, 37, 16), (2, 70, 16))
        yield replace(case, variant=Variant(tile=tile, splits=2))


def _weights(rng: np.random.Generator) -> Iterator[Case]:
    for dtype, axis, block_size, offset in (
        ("int4", 1, 32, False),
        ("uint4", 1, 16, True),
        ("int8", 0, None, False),
    ):
        w, kind = (
            random_weights(rng, (40, 160), dtype, axis, block_size, offset=offset),
            f"quantized {dtype}",
        )
        yield weights_case(rng, "linear", (160,), "float32", w)
        yield weights_case(rng, "linear", (70, 160), "float16" if offset else "float32", w)
        yield Case("embedding", kind, (w, np.array([3, -1, 0], np.int32)))
        if block_size:
            yield Case("dequantize", kind, (w,))
            yield Case(
                "quantize",
                kind,
                (w.real().astype("f4") * 1.3, w.quant, dtype),
                {"rounding": "onnx"},
            )
    yield weights_case(
        rng, "matmul", (3, 45), "float32", random_weights(rng, (45, 9), "int4", 0, 8)
    )


def _embeddings(rng: np.random.Generator) -> Iterator[Case]:
    rows = np.array([3, -1, 0], np.int32)
    for dtype in DTYPES:
        yield Case("embedding", dtype.name, (random_array(rng, (9, 32), dtype), rows))
    for dtype in QUANTIZED_DTYPES:
        yield Case("embedding", f"quantized {dtype}", (random_quantized(rng, (9, 32), dtype), rows))


def _norms(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        x = moderate(random_array(rng, (11, 72), dtype))
        weight, bias = random_array(rng, (2, 72), "float32")
        yield Case("layer_norm", dtype.name, (x, weight, bias), tolerance=NORMALIZED)
        yield Case("rms_norm", dtype.name, (x, weight), tolerance=NORMALIZED)
        yield Case("log_softmax", dtype.name, (x,), tolerance=LOGARITHMS)


def _suppression(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        if dtype != BOOL:
            args = tuple(rng.uniform(0, 99, shape).astype(dtype) for shape in ((301, 4), (3, 301)))
            yield Case("non_max_suppression", dtype.name, args, _OPTIONS)
    for dtype in QUANTIZED_DTYPES:
        stored = tuple(random_quantized(rng, shape, dtype) for shape in ((301, 4), (3, 301)))
        yield Case("non_max_suppression", f"quantized {dtype}", stored, _OPTIONS)
