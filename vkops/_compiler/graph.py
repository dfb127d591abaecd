"""A traced function as tasks and the bytes that pass between them, in a form that passes edit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from vkops._capabilities import Capabilities, Trait
from vkops._dtypes import Array
from vkops._kernels.layout.scatter import OnCopy
from vkops._kernels.task import Task
from vkops._tensor import Tensor


@dataclass(eq=False)
class Argument:
    nbytes: int


@dataclass(eq=False)
class Constant:
    tensor: Tensor

    @property
    def nbytes(self) -> int:
        return self.tensor.nbytes

    @property
    def literal(self) -> Array | None:
        """Its value, if it is one number that came from the host."""
        known = self.tensor._storage.current().literal
        return known if known is not None and known.dtype == self.tensor.dtype else None


@dataclass(eq=False)
class Computed:
    """A task, and its first output. An input that the task does not read may be None."""

    task: Task
    inputs: list["Node | None"]
    labels: tuple[str, ...]  # the user's ops or the model's layers that it carries out

    @property
    def nbytes(self) -> int:
        return self.task.output.nbytes


@dataclass(frozen=True)
class Further:
    """Another output of a task."""

    of: Computed
    index: int

    @property
    def nbytes(self) -> int:
        return self.of.task.outputs[self.index].nbytes


Node: TypeAlias = Argument | Constant | Computed | Further


def outputs_of(node: Computed) -> list[Node]:
    return [node, *(Further(node, index) for index in range(1, len(node.task.outputs)))]


class Use(NamedTuple):
    user: Computed | None  # None for a result of the function
    position: int


@dataclass
class Graph:
    """Iterating gives the tasks that the results depend on, each after those that it reads."""

    device: Capabilities
    results: list[Node]
    _order: Sequence[Computed]
    assigned: Mapping[Argument, int]  # the position of the result that each is to become
    _uses: defaultdict[Node, dict[Use, None]] = field(default_factory=lambda: defaultdict(dict))

    def __post_init__(self) -> None:
        self.in_place: dict[Node, Argument] = {}  # results that take their arguments' memory
        self.forwarded: dict[Node, Node] = {}
        self._checking = {node for node in self._order if node.task.checks}
        self._steps = {node: step for step, node in enumerate(self._order)}
        self._updated_at: dict[Node | None, list[int]] = {}
        self._largest: dict[Computed | None, int] = {}  # kept, as each of a node's inputs asks
        for position, result in enumerate(self.results):
            self._uses[result][Use(None, position)] = None
        for node in reversed(self):
            if not any(spec.size for spec in node.task.outputs):
                node.inputs = [None] * len(node.inputs)
            for position in node.task.unread:
                node.inputs[position] = None
            self._connect(node)

    def __iter__(self) -> Iterator[Computed]:
        return filter(self._is_needed, self._order)

    def __reversed__(self) -> Iterator[Computed]:
        return filter(self._is_needed, reversed(self._order))

    def uses(self, node: Node) -> list[Use]:
        return list(self._uses[node])

    def is_only_for(self, node: Node, user: Computed) -> bool:
        """Whether nothing else needs `node`, so that it would not be stored anyway."""
        uses = self._uses[node]
        return len(uses) <= len(user.inputs) and all(use.user is user for use in uses)

    def is_first_use(self, node: Node, user: Computed) -> bool:
        users = (each.user for each in self._uses[node] if each.user)
        return all(self._steps[each] >= self._steps[user] for each in users)

    def is_last_use(self, node: Node, user: Computed) -> bool:
        """Whether nothing needs `node` after `user`, which need not read it."""
        last = self._steps[user]
        return all(each.user and self._steps[each.user] <= last for each in self._uses[node])

    def can_delay(self, node: Computed, user: Computed) -> bool:
        """Whether `node` can read its inputs as late as `user`: no assignment comes between."""
        between = range(self._steps[node] + 1, self._steps[user] + 1)
        updates = (self._updated_at.get(source, ()) for source in node.inputs)
        return not any(step in between for steps in updates for step in steps)

    def can_merge(self, node: Computed, user: Computed) -> bool:
        """As `can_delay`, and whether a shader reaches the whole of their inputs and outputs."""
        return self._is_reached(node) and self._is_reached(user) and self.can_delay(node, user)

    def rewire(
        self,
        node: Computed,
        task: Task,
        inputs: Iterable[Node | None],
        absorbed: Computed | None = None,
    ) -> None:
        """Compute `node` in another way. What only the old way needed is dropped."""
        before = self._disconnect(node)
        node.task, node.inputs = task, list(inputs)
        if absorbed is not None:
            node.labels = tuple(dict.fromkeys(absorbed.labels + node.labels))
        self._connect(node)
        self._drop_unneeded(before)

    def forward(self, node: Computed, same: Sequence[Node]) -> None:
        """Use other nodes in place of `node`'s outputs."""
        for old, new in zip(outputs_of(node), same, strict=True):
            self.forwarded[old] = new
            for use in self._uses.pop(old, ()):
                (use.user.inputs if use.user else self.results)[use.position] = new
                self._add_use(new, use)
        self._checking.discard(node)
        self._drop_unneeded([node])

    def _is_needed(self, node: Computed) -> bool:
        if node in self._checking:
            return True
        if self._uses[node] or not node.task.more_outputs:
            return bool(self._uses[node])
        return any(self._uses[output] for output in outputs_of(node))

    def _is_reached(self, node: Computed) -> bool:
        if node not in self._largest:
            self._largest[node] = max(each.nbytes for each in (node, *node.inputs) if each)
        fits = self._largest[node] <= self.device.limits.max_buffer_range
        return fits or Trait.ADDRESSES in self.device.traits

    def _connect(self, node: Computed) -> None:
        for position, source in enumerate(node.inputs):
            if source is not None:
                self._add_use(source, Use(node, position))

    def _add_use(self, source: Node, use: Use) -> None:
        self._uses[source][use] = None
        self._largest.pop(use.user, None)
        if use.user and use.position == 0 and type(use.user.task) is OnCopy:
            self._updated_at.setdefault(source, []).append(self._steps[use.user])

    def _disconnect(self, node: Computed) -> list[Node]:
        sources, node.inputs = node.inputs, []
        self._largest.pop(node, None)
        for position, source in enumerate(sources):
            if source is not None:
                del self._uses[source][Use(node, position)]
        return [source for source in sources if source is not None]

    def _drop_unneeded(self, nodes: list[Node]) -> None:
        while nodes:
            node = nodes.pop()
            node = node.of if isinstance(node, Further) else node
            if isinstance(node, Computed) and not self._is_needed(node):
                nodes += self._disconnect(node)
