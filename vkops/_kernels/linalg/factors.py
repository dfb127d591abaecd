"""LU, Cholesky and QR, and solving by them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from vkops._capabilities import Capabilities
from vkops._dtypes import INT32
from vkops._kernels.common import ceil_div, divisor, power_of_two
from vkops._kernels.dispatch import FAULTS, OUTPUT, Dispatch, Input, Output, Value
from vkops._kernels.faults import Site
from vkops._kernels.index_map import IndexMap, View
from vkops._kernels.linalg.matrices import TINY, OnMatrices, places, seen_through, tile_side
from vkops._spec import Spec

LONGEST_REFLECTED = 512  # the rows that one team takes
WIDEST_PANEL, LARGEST_TRIANGLE = 64, 128


@dataclass(frozen=True, eq=False)
class Lu(OnMatrices):
    """Of no more columns than rows. It also gives the order of the rows, and that order's sign."""

    @property
    def output(self) -> Spec:
        return Spec(self.a.shape, self.dtype)

    @property
    def more_outputs(self) -> tuple[Spec, ...]:  # type: ignore[override]
        return Spec(self.a.shape[:2], INT32), Spec(self.a.shape[0], INT32)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        _, rows, columns = self.a.shape
        team = self.team(device, on_gpu=rows, on_cpu=rows // 32)
        buffers, terms = (Input(0), OUTPUT, Output(1), Output(2)), rows * columns**2 // 2
        push: dict[str, Value] = {"rows": rows, "columns": columns}
        constants = {"BLOCK": self.block(device, columns)}
        return [self.dispatch("lu", buffers, team, constants, push, terms=terms)]


@dataclass(frozen=True, eq=False)
class _System(OnMatrices):
    """`b` maps the right-hand sides to the second input. Without them, it inverts."""

    b: IndexMap | None

    @property
    def output(self) -> Spec:
        return Spec((self.b or self.a).shape, self.dtype)

    def with_view(self, index: int, view: View, device: Capabilities) -> Self | None:
        if not index or self.b is None:
            return super().with_view(index, view, device)
        viewed = seen_through(self.b, view, self.dtype)
        return replace(self, b=viewed) if viewed else None


@dataclass(frozen=True, eq=False)
class Substitute(_System):
    """It reads the lower triangle."""

    is_unit: bool  # whether to take the diagonal for ones

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        _, side, columns = self.output.shape
        team = self.team(device, on_gpu=min(columns, 64), on_cpu=0)
        shares = ceil_div(columns, team)
        push: dict[str, Value] = {"side": side, "columns": columns, "shares": divisor(shares)}
        return [
            self.dispatch(
                "triangular",
                (Input(0), Input(1), OUTPUT),
                team,
                {"BLOCK": self.block(device, side), "IS_UNIT": self.is_unit},
                push | {"b_map": places(self.b or self.a)},
                terms=side**2 * columns // 2,
                shares=shares,
            )
        ]


@dataclass(frozen=True, eq=False)
class Solve(_System):
    site: Site | None  # for a singular matrix

    @property
    def checks(self) -> bool:
        return self.site is not None

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        _, side, columns = self.output.shape
        team = self.team(device, on_gpu=min(columns, 64), on_cpu=0)
        share = TINY if team == 1 else max(team, 64)
        shares = ceil_div(columns, share)
        push: dict[str, Value] = {
            **{"side": side, "columns": columns, "share": share, "shares": divisor(shares)},
            "b_map": places(self.b or self.a),
            "site": self.site.number if self.site else 0,
        }
        return [
            self.dispatch(
                "solve",
                (Input(0), Input(int(self.b is not None)), OUTPUT, FAULTS if self.site else OUTPUT),
                team,
                {"SIDE": tile_side(side), "INVERTS": self.b is None},
                push,
                terms=side**2 * (columns + side),
                shares=shares,
            )
        ]


@dataclass(frozen=True, eq=False)
class Cholesky(OnMatrices):
    is_upper: bool  # the triangle that it reads and gives
    site: Site

    @property
    def output(self) -> Spec:
        return Spec(self.a.shape, self.dtype)

    @property
    def checks(self) -> bool:
        return True

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        side, order = self.a.shape[1], (0, 2, 1) if self.is_upper else (0, 1, 2)
        push: dict[str, Value] = {
            "a_map": places(self.a.transposed(order)),
            "factor_map": places(IndexMap.dense(self.a.shape).transposed(order)),
            "side": side,
            "site": self.site.number,
        }
        team, buffers = self.team(device, on_gpu=0, on_cpu=0), (Input(0), OUTPUT, FAULTS)
        constants = {"SIDE": tile_side(side)}
        return [self.dispatch("cholesky", buffers, team, constants, push, terms=side**3)]


@dataclass(frozen=True, eq=False)
class Qr(OnMatrices):
    """It gives LAPACK's packed form with a further row of taus, and so much of Q and of R."""

    q_columns: int
    r_rows: int

    @property
    def output(self) -> Spec:
        matrices, rows, columns = self.a.shape
        return Spec((matrices, rows + 1, columns), self.dtype)

    @property
    def more_outputs(self) -> tuple[Spec, ...]:  # type: ignore[override]
        matrices, rows, columns = self.a.shape
        shapes = (matrices, rows, self.q_columns), (matrices, self.r_rows, columns)
        return tuple(Spec(shape, self.dtype) for shape in shapes)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        _, rows, columns = self.a.shape
        widest = max(columns, self.q_columns)
        team = self.team(device, on_gpu=rows * widest // 4, on_cpu=rows * widest // 256)
        push: dict[str, Value] = {"rows": rows, "columns": columns}
        push |= {"q_columns": self.q_columns, "r_rows": self.r_rows}
        # An empty output has no memory to bind.
        q, r = (Output(n if self.outputs[n].size else 0) for n in (1, 2))
        across = {"ACROSS": 1 if team == 1 else power_of_two(max(widest, 8), team)}
        terms = 2 * rows * columns * widest
        return [self.dispatch("qr", (Input(0), OUTPUT, q, r), team, across, push, terms=terms)]
