"""Benchmarks of the layout ops. "odd" cases have sizes that align with nothing."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import vkops
from vkops._bench.case import BenchCase, Workload
from vkops._spec import Spec
from vkops.testing import reference

_COPY_TARGET = 0.85
_TRANSPOSE_TARGET = 0.75
_RGB_TARGET = 0.5
_ODD_SHARE = 0.75  # of its round neighbour's target

Call = Callable[[Any, Any], Any]  # takes vkops or its references, and the operand
_HALO = ((1, 1), (1, 1))

_BLOCK_OPS: dict[str, Call] = {
    "depth_to_space": lambda ops, x: ops.depth_to_space(x, 2),
    "space_to_depth": lambda ops, x: ops.space_to_depth(x, 2),
    "space_to_batch": lambda ops, x: ops.space_to_batch(x, 2),
    "batch_to_space": lambda ops, x: ops.batch_to_space(x, 2),
}
_OPS: dict[str, Call] = {
    **_BLOCK_OPS,
    "pad": lambda ops, x: ops.pad(x, ((0, 0), *_HALO, (0, 0))),
    "pad reflect": lambda ops, x: ops.pad(x, ((0, 0), *_HALO, (0, 0)), "reflect"),
    "NHWC to NCHW": lambda ops, x: ops.copy(ops.transpose(x, (0, 3, 1, 2))),
    "NCHW to NHWC": lambda ops, x: ops.copy(ops.transpose(x, (0, 2, 3, 1))),
    "swap height and width": lambda ops, x: ops.copy(ops.swapaxes(x, 1, 2)),
    "mirror": lambda ops, x: ops.copy(ops.flip(x, 2)),
    "concatenate channels": lambda ops, x: ops.concatenate(x, 3),
}


def _case(
    op: str, dtype: str, image: tuple[int, int, int], target: float | None, label: str = ""
) -> BenchCase:
    """`op` on a batch of these images. The batch is a multiple of 4, for batch_to_space."""

    def build(nbytes: int) -> Workload:
        batch = 4 * max(nbytes // (4 * math.prod(image) * np.dtype(dtype).itemsize), 1)
        count = 2 if op == "concatenate channels" else 1
        return Workload(
            lambda *x: _OPS[op](vkops, x if count > 1 else x[0]),
            lambda *x: _OPS[op](reference, x if count > 1 else x[0]),
            [Spec((batch // count, *image), dtype)] * count,
        )

    return BenchCase(" ".join(filter(None, (op, dtype, label))), build, target)


def _wide_cases(dtype: str) -> list[BenchCase]:
    odd_copy, odd_transpose = _ODD_SHARE * _COPY_TARGET, _ODD_SHARE * _TRANSPOSE_TARGET
    return [
        *(_case(op, dtype, (64, 64, 64), _COPY_TARGET) for op in (*_BLOCK_OPS, "pad")),
        _case("NHWC to NCHW", dtype, (64, 64, 64), _TRANSPOSE_TARGET),
        _case("concatenate channels", dtype, (64, 64, 64), None),
        _case("depth_to_space", dtype, (65, 65, 68), odd_copy, "odd"),
        _case("pad", dtype, (65, 65, 65), odd_copy, "odd"),
        _case("NHWC to NCHW", dtype, (65, 65, 65), odd_transpose, "odd"),
    ]


_RGB_IMAGES = {op: (224, 224, 3) for op in _OPS if op != "concatenate channels"} | {
    "depth_to_space": (112, 112, 12),
    "NCHW to NHWC": (3, 224, 224),
}

CASES: list[BenchCase] = [
    *_wide_cases("float32"),
    *_wide_cases("uint8"),
    *(_case(op, "uint8", image, _RGB_TARGET, "RGB") for op, image in _RGB_IMAGES.items()),
    _case("NHWC to NCHW", "uint8", (225, 225, 3), _ODD_SHARE * _RGB_TARGET, "RGB odd"),
    _case("NCHW to NHWC", "uint8", (3, 225, 225), _ODD_SHARE * _RGB_TARGET, "RGB odd"),
]
