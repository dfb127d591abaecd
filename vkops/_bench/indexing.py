"""Reading and writing by index. Each case is written for a module `m`: vkops or NumPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import vkops
from vkops._arguments import Shape
from vkops._bench.case import EXACT, BenchCase, Tolerance, Workload, random_values, within
from vkops._spec import Spec
from vkops.testing._values import Value

_ROW = 256
_GROUPS = 256

_Function = Callable[..., Any]


def _assigned(x: Any, index: Any, value: Any) -> Any:
    x[index] = value
    return x


def _totals(m: Any, x: Any, groups: Any, values: Any) -> Any:
    x = m.copy(x)
    (np.add.at if m is np else vkops.add_at)(x, groups, values)
    return x


def _workload(
    function: _Function, *operands: Spec, tolerance: Tolerance = EXACT, moved: int | None = None
) -> Workload:
    """The first operand is indexed, and the int32 ones index each place of its axes in turn."""

    def values() -> list[Value]:
        rng, drawn = np.random.default_rng(0), random_values(operands)
        for number, (size, spec) in enumerate(
            zip(operands[0].shape, operands[1:], strict=False), 1
        ):
            if spec.dtype == np.int32:
                places = rng.permutation(spec.size).astype(np.int32) % size
                drawn[number] = places.reshape(spec.shape)
        return drawn

    def reference(x: Any, *others: Any) -> Any:
        return function(np, x.copy(), *others)

    call = partial(function, vkops)
    return Workload(call, reference, operands, tolerance, values=values, moved=moved)


def _rows(nbytes: int, dtype: str = "float32") -> Spec:
    return Spec((max(nbytes // np.dtype(dtype).itemsize // _ROW, 3), _ROW), dtype)


def _indices(shape: Shape | int) -> Spec:
    return Spec(shape, "int32")


def _read_rows(nbytes: int) -> Workload:
    return _workload(lambda m, x, rows: x[rows], x := _rows(nbytes), _indices(x.shape[0]))


def _take(mode: str, nbytes: int) -> Workload:
    """Unsigned indices need no work for "clip", so the two modes differ by the check alone."""
    x = Spec(max(nbytes // 4, 1), "float32")
    return _workload(lambda m, x, i: m.take(x, i.view("uint32"), mode=mode), x, _indices(x.shape))


def _read_points(nbytes: int) -> Workload:
    x = _rows(nbytes)
    return _workload(lambda m, x, i, j: x[i, j], x, _indices(x.size), _indices(x.size))


def _read_along(nbytes: int) -> Workload:
    x = Spec((_ROW, _rows(nbytes).shape[0]), "float32")
    return _workload(lambda m, x, rows: m.take_along_axis(x, rows, 0), x, _indices(x.shape))


def _write_interior(nbytes: int, dtype: str) -> Workload:
    x = _rows(nbytes, dtype)
    new = Spec((x.shape[0] - 2, _ROW - 2), dtype)
    interior = np.s_[1:-1, 1:-1]
    return _workload(lambda m, x, new: _assigned(x, interior, new), x, new, moved=2 * new.nbytes)


def _write(x: Spec) -> Workload:
    rows = _indices(x.shape[0])
    return _workload(lambda m, *a: _assigned(*a), x, rows, x, moved=2 * x.nbytes + rows.nbytes)


def _write_masked(nbytes: int) -> Workload:
    x = _rows(nbytes)
    return _workload(lambda m, x, mask: _assigned(x, mask, 0), x, Spec(x.shape, "bool"))


def _add_rows(nbytes: int) -> Workload:
    new = _rows(nbytes)
    operands = Spec((_GROUPS, _ROW), "float32"), _indices(new.shape[0]), new
    return _workload(_totals, *operands, tolerance=within(ulp=4, atol=0.01))


CASES = [
    BenchCase("x[rows] float32", _read_rows, 0.85),
    BenchCase("take float32", partial(_take, "raise"), streams=False),
    BenchCase("take float32, unchecked", partial(_take, "clip"), streams=False),
    BenchCase("x[i, j] float32", _read_points, streams=False),
    BenchCase("take_along_axis float32", _read_along, streams=False),
    BenchCase("x[1:-1, 1:-1] = y float32", partial(_write_interior, dtype="float32")),
    BenchCase("x[1:-1, 1:-1] = y uint8", partial(_write_interior, dtype="uint8")),
    BenchCase("x[rows] = y float32", lambda nbytes: _write(_rows(nbytes)), 0.75),
    BenchCase(
        "x[i] = y float32", lambda nbytes: _write(Spec(nbytes // 16, "float32")), streams=False
    ),
    BenchCase("x[mask] = 0 float32", _write_masked),
    BenchCase("add_at of rows float32", _add_rows, streams=False),
]
