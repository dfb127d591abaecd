"""The ops that are made of other ops. Those have cases for every dtype, so here a few will do."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vkops._dtypes import Array
from vkops.testing._case import KINDS, Case, random_array, random_case, random_quantized

_CLOSE = {"ulp": 4, "atol": 1e-4}  # sums cancel, and their terms are up to a hundred
_IN_FLOAT64 = {"ulp": 4, "atol": 2e-13}
_FEW_STEPS = {"atol": 1e-5}  # of a recurrent layer, whose values are within 1
_WAIT = "compress", "extract", "setdiff1d", "union1d"


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for kind in ("float64", "float32", "int32"):
        cube = random_array(rng, (3, 4, 5), "float64" if kind == "float64" else "float32").astype(
            kind
        )
        for op, args, *kwargs in _numpys(cube, cube[0], cube[1], cube[2, 0]):
            yield Case(
                op,
                kind,
                args,
                dict(*kwargs),
                _CLOSE if kind == "float32" else _IN_FLOAT64,
                waits=op in _WAIT,
            )
    yield from _at(rng)
    yield from _windows(rng)
    yield from _layers(rng)


def _numpys(x: Array, a: Array, b: Array, v: Array) -> list[tuple[Any, ...]]:
    """`x` is [3, 4, 5], `a` and `b` are [4, 5], and `v` is [5]."""
    rising, picks = np.arange(-5, 5, 2, dtype=x.dtype), np.array([[4], [0], [2], [1]], np.int32)
    holed = np.where(abs(a) < 1, np.nan, a) if a.dtype.kind == "f" else a
    alone = """atleast_1d atleast_2d atleast_3d conj corrcoef cov deg2rad diag diagonal empty_like
    fliplr flipud gradient imag matrix_transpose positive ptp rad2deg ravel real rot90 trace
    trapezoid tril triu unstack linalg.diagonal linalg.matrix_norm linalg.matrix_transpose
    linalg.norm linalg.trace linalg.vector_norm angle cbrt exp2 fabs histogram_bin_edges
    isreal lexsort sinc unwrap"""
    pairs = """append divmod extract fmax fmin inner kron outer union1d vdot vecdot linalg.tensordot
    linalg.vecdot"""
    skipping = """nan_to_num nanargmax nanargmin nancumsum nanstd nanvar"""
    return [
        *((op, (a + 1,)) for op in alone.split()),
        *((op, (a, b)) for op in pairs.split()),
        *((op, ([a, b],)) for op in ("block", "column_stack", "dstack", "hstack", "vstack")),
        *((op, (v, rising)) for op in ("convolve", "meshgrid", "linalg.outer")),
        ("correlate", (v, rising, "full")),
        *((op, (a, b.T)) for op in ("dot", "linalg.matmul")),
        *((op, (a[:, :3], b[:, :3])) for op in ("cross", "linalg.cross")),
        *((op, (holed,)) for op in skipping.split()),
        *((op, (holed[:2, :2] + 30,)) for op in ("nancumprod", "nanprod")),
        ("nanmedian", (holed + 30,)),
        *((op, (np.array([np.inf, 1, -np.inf]),)) for op in ("isneginf", "isposinf")),
        *((op, (holed, 0.4, 1)) for op in ("nanpercentile", "nanquantile")),
        *((op, (a, a)) for op in ("allclose", "array_equal")),
        *((op, (a, [1, 3])) for op in ("array_split", "hsplit", "vsplit")),
        *((op, (rising[[2, 0, 1]], 1)) for op in ("partition", "argpartition")),
        *((op, (4,), {"dtype": x.dtype}) for op in ("empty", "eye", "identity")),
        ("array", ([a, b],)),
        ("asarray", (a, "float16")),
        ("ascontiguousarray", (a,), {"dtype": "float16"}),
        ("copyto", (a, v, "same_kind", a > 0)),
        ("take", (a, picks * 3 - 4, 1), {"mode": "clip"}),
        ("take", (a, picks * 3 - 4, 1), {"mode": "wrap"}),
        ("apply_along_axis", (np.cumsum, 0, a)),
        ("compress", (rising > 0, a, 1)),
        ("spacing", (a * 1e18,)),
        ("float_power", (abs(a) + 1, b)),
        ("histogram2d", (v, rising, 3, [(-5, 5)] * 2)),
        ("histogramdd", (a.T[:, :2], 2, [(-4, 4)] * 2)),
        ("linalg.multi_dot", ([a, b.T, a[:, 0]],)),
        ("pad", (a, 2, "maximum")),
        ("polyval", (v, a / 4)),
        ("putmask", (a, b > 0, v)),
        ("sliding_window_view", (a, (2, 3))),
        ("vander", (v, 3)),
        ("average", (a, 1, abs(v) + 1)),
        ("broadcast_arrays", (x, v)),
        ("delete", (a, [0, 2], 1)),
        ("digitize", (a, rising)),
        ("einsum", ("ijk,jk,k->ji", x, a, v)),
        ("fill_diagonal", (a, 7)),
        ("from_dlpack", (a,), {"copy": True}),
        ("indices", ((2, 3), x.dtype)),
        ("insert", (a, [1, 3], 7, 1)),
        ("interp", (a, rising, v)),
        ("ix_", (picks[:, 0], picks[:2, 0])),
        ("linalg.matrix_power", (np.sign(a[:, :4]), 3)),
        ("put_along_axis", (a, picks, 7, 1)),
        ("repeat", (a, [1, 0, 2, 3], 0)),
        ("roll", (a, 2, 1)),
        ("select", ([a > 1, a < -1], [a, b], 7)),
        ("setdiff1d", (a, rising)),
        ("tensordot", (x, a)),
        ("unravel_index", (picks, (2, 3))),
    ]


def _at(rng: np.random.Generator) -> Iterator[Case]:
    rows = np.array([4, 0, -1, 2, 0], np.int32)
    for kind in ("bool", "int8", "uint32", "int64", "float16", "float32", "float64"):
        x, values = random_array(rng, (2, 5, 37), kind)
        for op in ("multiply.at", "maximum.at", "minimum.at"):
            yield Case(op, kind, (x, rows, values), tolerance={"bitwise": True})


def _windows(rng: np.random.Generator) -> Iterator[Case]:
    volume, same = (2, 5, 6, 7, 4), {"stride": 2, "padding": "same"}
    for kind in (KINDS["float32"], KINDS["per-channel int8"]):
        for op in ("conv3d", "conv3d_transpose"):
            yield random_case(rng, op, kind, volume, (8, 3, 3, 2, 4), (8,), **same)
    for name, x in (
        ("float32", random_array(rng, volume, "float32")),
        ("quantized int8", random_quantized(rng, volume, "int8")),
    ):
        line = x[0, 0] if isinstance(x, np.ndarray) else replace(x, stored=x.stored[0, 0])
        for pool in ("average_pool", "max_pool"):
            yield Case(f"{pool}1d", name, (line, 3), same, _CLOSE)
            yield Case(f"{pool}3d", name, (x, 3), same, _CLOSE)
        yield Case("max_pool3d", name, (x, 2), {"dilation": 2, "return_indices": True})
    x = random_array(rng, (2, 3, 4), "float32")
    yield Case("reduce_window", "float32", (x, "sum", (1, 2, 3)), {"padding": "same"}, _CLOSE)
    places = 2 * np.arange(3, dtype=np.int32)[:, None] + rng.integers(0, 2, x.shape, np.int32)
    yield Case("max_unpool", "float32", (x, places, [6]))


def _layers(rng: np.random.Generator) -> Iterator[Case]:
    x, (mean, variance, weight, bias) = (
        random_array(rng, s, "float32") for s in ((2, 3, 8), (4, 8))
    )
    yield Case("batch_norm", "float32", (x, mean, abs(variance) + 1, weight, bias), {}, _CLOSE)
    yield Case("local_response_norm", "float32", (x, 3), {"alpha": 0.1}, _CLOSE)
    yield Case("one_hot", "int32", (np.array([[2, 0], [-1, 4]], np.int32), 5))
    for op, gates in ("rnn", 1), ("gru", 3), ("lstm", 4):
        w, r, bias = (random_array(rng, (gates * 8, *n), "float32") / 16 for n in ((8,), (8,), ()))
        yield Case(op, "float32", (x, w, r, bias), {"lengths": [3, 2]}, _FEW_STEPS)
