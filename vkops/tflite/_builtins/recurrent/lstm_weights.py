"""An LSTM's operands, by gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vkops._errors import ModelError, ShapeError
from vkops._tensor import Tensor

INPUT, FORGET, CELL, OUTPUT = range(4)
WEIGHT_OPERANDS = 17


@dataclass(frozen=True)
class Weights:
    """Without an input gate, that is 1 less the forget gate."""

    gates: range
    from_input: list[Tensor]  # for each of the `gates`, as are the next three
    from_output: list[Tensor]
    biases: list[Tensor]
    norms: list[Tensor]  # or none
    peepholes: dict[int, Tensor]  # by gate
    projection: Tensor | None
    projection_bias: Tensor | None

    @classmethod
    def of(cls, given: Sequence[Any], norms: Sequence[Any] = (None,) * 4) -> "Weights":
        gates = range(FORGET if given[INPUT] is None else INPUT, OUTPUT + 1)
        groups = [
            [group[gate] for gate in gates] for group in (given, given[4:], given[11:], norms)
        ]
        if all(each is None for each in groups[-1]):
            groups[-1] = []
        if any(each is None or not each.ndim for group in groups for each in group):
            raise ModelError(
                "one of its gates lacks weights, a bias, or a norm that the others have"
            )
        peepholes = zip((INPUT, FORGET, OUTPUT), given[8:11], strict=True)
        found = {gate: w for gate, w in peepholes if w is not None and gate in gates}
        weights = cls(
            gates, groups[0], groups[1], groups[2], groups[3], found, given[15], given[16]
        )
        vectors = *groups[2], *groups[3], *found.values()
        sizes = {each.shape[:1] for each in (*groups[0], *groups[1])} | {x.shape for x in vectors}
        if len(sizes) > 1 or any(w.ndim != 2 for w in (*groups[0], given[15]) if w is not None):
            raise ShapeError("its gates differ in size, or their weights are no matrices")
        return weights

    @property
    def cells(self) -> int:
        return self.biases[0].size

    @property
    def outputs(self) -> int:
        return self.cells if self.projection is None else len(self.projection)

    def share(self, sums: Tensor, gate: int) -> Tensor:
        """One gate's columns, of those of all gates."""
        start = self.gates.index(gate) * self.cells
        return sums[..., start : start + self.cells]
