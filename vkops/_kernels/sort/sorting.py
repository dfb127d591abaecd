"""What the two ways of sorting have in common."""

from dataclasses import dataclass
from enum import Enum

from vkops._dtypes import INT32
from vkops._kernels.scan.scan import Lines
from vkops._plan import VECTOR_BYTES, Buffer, Output, Scratch, Task, Value
from vkops._spec import Spec


class Order(Enum):
    """The shaders' `Order`."""

    ASCENDING = (0, -1)
    DESCENDING = (-1, -1)
    LARGEST_FIRST = (-1, 0)  # as NaN counts as the largest


@dataclass(frozen=True, eq=False)
class Sorting(Task):
    """The first elements of each line in a stable order, the places they came from, or both."""

    x: Spec
    axis: int
    count: int
    order: Order
    wants_elements: bool
    wants_places: bool

    @property
    def outputs(self) -> tuple[Spec, ...]:
        shape = (*self.x.shape[: self.axis], self.count, *self.x.shape[self.axis + 1 :])
        elements, places = Spec(shape, self.x.dtype, self.x.quant), Spec(shape, INT32)
        return (elements,) * self.wants_elements + (places,) * self.wants_places

    @property
    def output(self) -> Spec:
        return self.outputs[0]

    @property
    def more_outputs(self) -> tuple[Spec, ...]:  # type: ignore[override]
        return self.outputs[1:]

    @property
    def lines(self) -> Lines:
        return Lines.along(self.x.shape, self.axis)

    @property
    def wanted(self) -> dict[str, Value]:
        return {"wants_elements": self.wants_elements, "wants_places": self.wants_places}

    def results(self) -> tuple[Buffer, Buffer]:
        """Where the elements and the places go. What is not wanted is bound but not written."""
        elements = Output(0) if self.wants_elements else Scratch(VECTOR_BYTES)
        places = Output(len(self.outputs) - 1) if self.wants_places else Scratch(VECTOR_BYTES)
        return elements, places
