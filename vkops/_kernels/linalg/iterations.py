"""Eigenvalues and singular values."""

from collections.abc import Sequence
from dataclasses import dataclass

from vkops._capabilities import Capabilities
from vkops._dtypes import COMPLEX64, is_complex, part_dtype, promote
from vkops._kernels.common import ceil_div
from vkops._kernels.dispatch import FAULTS, OUTPUT, Dispatch, Input, Output, Scratch, Value
from vkops._kernels.faults import Site
from vkops._kernels.linalg.codes import Eig
from vkops._kernels.linalg.matrices import OnMatrices, tile_side
from vkops._spec import Spec, check_limits

LARGEST_EIG = 1024

_MOST_SWEEPS, _BLOCK_SWEEPS = 40, 2
_USUAL_SWEEPS = 10
_BUDGET = 36_000  # with one long step more, it is under the 65,535 iterations that Mesa 22 allows


@dataclass(frozen=True, eq=False)
class Diagonalize(OnMatrices):
    """It gives the values in NumPy's order, and the vectors: each U, and then each V*.

    Without a `site` the matrices are blocks of a larger one, and it gives U* too.
    """

    is_hermitian: bool
    has_vectors: bool
    site: Site | None

    @property
    def output(self) -> Spec:
        return Spec(self.a.shape[:2], part_dtype(self.dtype))

    @property
    def more_outputs(self) -> tuple[Spec, ...]:  # type: ignore[override]
        return (Spec((2 - self.is_hermitian, *self.a.shape), self.dtype),) * self.has_vectors

    @property
    def checks(self) -> bool:
        return self.site is not None

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        side = self.a.shape[1]
        sweeps, tile = _MOST_SWEEPS if self.site else _BLOCK_SWEEPS, tile_side(side)
        constants = {
            "SIDE": tile,
            "IS_HERMITIAN": self.is_hermitian,
            "HAS_VECTORS": self.has_vectors,
            "IS_BLOCK": not self.site,
        }
        return [
            self.dispatch(
                "jacobi",
                (Input(0), OUTPUT, Output(self.has_vectors), FAULTS if self.site else OUTPUT),
                self.team(device, on_gpu=tile**2 // 4, on_cpu=tile**2 // 64),
                constants,
                {"side": side, "sweeps": sweeps, "site": self.site.number if self.site else 0},
                terms=8 * min(sweeps, _USUAL_SWEEPS) * side**3,
            )
        ]


@dataclass(frozen=True, eq=False)
class Eigen(OnMatrices):
    """Its outputs are complex. The values are NaN where they were not found."""

    has_vectors: bool

    @property
    def output(self) -> Spec:
        return Spec(self.a.shape[:2], promote(self.dtype, COMPLEX64))

    @property
    def more_outputs(self) -> tuple[Spec, ...]:  # type: ignore[override]
        return (Spec(self.a.shape, self.output.dtype),) * self.has_vectors

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        matrices, side, _ = self.a.shape
        team = self.team(device, on_gpu=side, on_cpu=side**2 // 8192)
        rounds = ceil_div(side, team)
        short, long = 3 * rounds + 8, 3 * (side + 4) * rounds + 2 * Eig.TEAM_STEPS
        # Two QR steps for each value are usual, over half of the rows on average.
        steps = (4 * side + 60) * (2 * side // 3 + 1) + side**2 // 4
        cost = steps * (short + 1) + Eig.BALANCING_SWEEPS * side * (short + Eig.TEAM_STEPS)
        cost += (side * (1 + 2 * self.has_vectors) + 5) * long
        elements = (1 + 2 * self.has_vectors) * side**2 + Eig.STATE
        work = Scratch(check_limits(Spec((matrices, elements), self.output.dtype)).nbytes)
        constants = {
            "IS_COMPLEX": True,
            "IS_REAL": not is_complex(self.dtype),
            "HAS_VECTORS": self.has_vectors,
        }
        push: dict[str, Value] = {"side": side, "budget": _BUDGET}
        push |= {"short_step": short, "long_step": long}
        first, later = (
            self.dispatch(
                "eig",
                (Input(0), OUTPUT, Output(self.has_vectors), work),
                team,
                constants,
                push | {"resumes": resumes},
                terms=24 * min(cost, _BUDGET) * team,
            )
            for resumes in (0, 1)
        )
        return [first, *[later] * (cost // _BUDGET)]
