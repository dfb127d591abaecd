"""What passes from one part of a model to the next."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from vkops._keys import value_key
from vkops._model.operators import Series, State
from vkops._model.walk import Values
from vkops._tensor import Tensor


@dataclass
class Boundary:
    """Where a walk stands, but for its tensors."""

    position: int = 0
    known: Values = field(default_factory=dict)
    slots: tuple[int, ...] = ()
    series: tuple[tuple[int, int], ...] = ()  # slots, with their lengths
    state: tuple[Hashable, ...] = ()

    def take(self, position: int, values: Values, state: State) -> list[Tensor]:
        """Note all that is no tensor, and return the tensors."""
        tensors = {slot: value for slot, value in values.items() if isinstance(value, Tensor)}
        lists = {slot: value.tensors for slot, value in values.items() if isinstance(value, Series)}
        self.known = {k: v for k, v in values.items() if k not in tensors and k not in lists}
        self.position, self.slots, self.state = position, tuple(tensors), tuple(state)
        self.series = tuple((slot, len(each)) for slot, each in lists.items())
        return [*tensors.values(), *itertools.chain(*lists.values()), *state.values()]

    def filled(self, tensors: Sequence[Tensor]) -> tuple[Values, State]:
        rest = iter(tensors)
        values: dict[int, Any] = self.known | dict(zip(self.slots, rest, strict=False))
        values |= {slot: Series(tuple(itertools.islice(rest, n))) for slot, n in self.series}
        return values, dict(zip(self.state, rest, strict=True))

    @property
    def key(self) -> Hashable:
        known = *self.known, *map(value_key, self.known.values())
        return self.slots, self.series, self.state, *known
