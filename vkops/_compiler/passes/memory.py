"""Finds how long each temporary lives, and lets those that never meet share memory."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from vkops._compiler.graph import Computed, Graph, Node, outputs_of
from vkops._kernels.dispatch import round_up
from vkops._kernels.task import Update

_TIGHT = 1.1  # times what is alive at once


@dataclass
class Lifetime:
    nbytes: int
    first: int  # the task that writes it
    last: int  # the last task that reads it


@dataclass(frozen=True)
class Layout:
    places: Mapping[Hashable, tuple[int, int]]  # arena, offset
    arenas: list[int]  # bytes; there are several only if one allocation cannot hold it all
    peak_live_bytes: int


_Order = Callable[[Lifetime], tuple[int, ...]]
_ORDERS: tuple[_Order, ...] = (
    lambda life: (-life.nbytes,),
    lambda life: (-life.nbytes * (life.last - life.first + 1),),
    lambda life: (life.first, -life.nbytes),
    lambda life: (-life.last, -life.nbytes),
)


def lay_out(lifetimes: Mapping[Hashable, Lifetime], alignment: int, largest: int) -> Layout:
    """The tightest layout of a few orders. Most often the first is tight, and ends the search."""
    found = []
    for order in _ORDERS:
        found.append(layout := _in_order(lifetimes, order, alignment, largest))
        if sum(layout.arenas) <= _TIGHT * layout.peak_live_bytes + alignment * len(lifetimes):
            break
    return min(found, key=lambda layout: sum(layout.arenas))


def _in_order(
    lifetimes: Mapping[Hashable, Lifetime], order: _Order, alignment: int, largest: int
) -> Layout:
    """Each at the lowest address that is free for all of its life."""
    largest -= largest % alignment
    steps = max((life.last for life in lifetimes.values()), default=0) + 1
    occupancy, changes = _Occupancy(steps), [0] * (steps + 1)
    places: dict[Hashable, tuple[int, int]] = {}
    arenas: defaultdict[int, int] = defaultdict(int)
    for key, life in sorted(lifetimes.items(), key=lambda item: order(item[1])):
        nbytes, address = round_up(max(life.nbytes, 1), alignment), 0
        for start, end in occupancy.during(life):
            if address + nbytes <= start:
                break
            address = max(address, end)
            if address % largest + nbytes > largest:
                address = round_up(address, largest)
        arena, offset = places[key] = divmod(address, largest)
        arenas[arena] = max(arenas[arena], offset + nbytes)
        occupancy.take(life, address, address + nbytes)
        changes[life.first] += life.nbytes
        changes[life.last + 1] -= life.nbytes
    sizes = [arenas[arena] for arena in range(max(arenas, default=-1) + 1)]
    return Layout(places, sizes, max(itertools.accumulate(changes)))


class _Occupancy:
    """Which addresses are taken when: a binary tree of periods, whose leaves are the steps.

    A period lists the edges of the ranges that are taken, and ranges that touch are one. So a
    question costs little, however many temporaries are alive.
    """

    def __init__(self, steps: int) -> None:
        self._leaves = 1 << (steps - 1).bit_length()
        self._throughout: defaultdict[int, list[int]] = defaultdict(list)
        self._at_times: defaultdict[int, list[int]] = defaultdict(list)

    def during(self, life: Lifetime) -> list[tuple[int, int]]:
        found = [*map(self._at_times.get, self._within(life))]
        found += map(self._throughout.get, self._around(life))
        pairs = (zip(edges[::2], edges[1::2], strict=True) for edges in found if edges)
        return sorted(itertools.chain.from_iterable(pairs))

    def take(self, life: Lifetime, start: int, end: int) -> None:
        within = list(self._within(life))
        for period in within:
            _add_range(self._throughout[period], start, end)
        for period in self._around(life).union(within):
            _add_range(self._at_times[period], start, end)

    def _within(self, life: Lifetime) -> Iterator[int]:
        """The fewest periods that make up `life`."""
        low, high = self._leaves + life.first, self._leaves + life.last + 1
        while low < high:
            yield from [low] * (low % 2) + [high - 1] * (high % 2)
            low, high = (low + 1) // 2, high // 2

    def _around(self, life: Lifetime) -> set[int]:
        """The periods that hold its first or its last step."""
        ends = self._leaves + life.first, self._leaves + life.last
        return {end >> level for end in ends for level in range(end.bit_length())}


def _add_range(edges: list[int], start: int, end: int) -> None:
    low, high = bisect.bisect_left(edges, start), bisect.bisect_right(edges, end)
    edges[low:high] = [start] * (1 - low % 2) + [end] * (1 - high % 2)


def homes(graph: Graph) -> dict[Node, Node]:
    """For each update in place, the node that had its memory first."""
    found: dict[Node, Node] = dict(graph.in_place)
    for node in graph:
        if isinstance(node.task, Update) and (source := node.inputs[0]):
            found[node] = found.get(source, source)
    return found


def temporaries(
    nodes: Sequence[Computed], results: Collection[Node]
) -> tuple[dict[Hashable, Lifetime], dict[Node, Node]]:
    """The lifetimes of blocks of memory, and for each temporary the first one in its block."""
    last_read = {source: step for step, node in enumerate(nodes) for source in node.inputs}
    lifetimes: dict[Hashable, Lifetime] = {}
    blocks: dict[Node, Node] = {}
    for step, node in enumerate(nodes):
        spent = [
            blocks[source]
            for source in _overwritable(node)
            if source in blocks and last_read[source] == step and source.nbytes == node.nbytes
        ]
        for output in outputs_of(node):
            if output not in results:
                block = blocks[output] = spent[0] if spent and output is node else output
                lifetime = lifetimes.setdefault(block, Lifetime(output.nbytes, step, step))
                lifetime.last = last_read.get(output, step)
    return lifetimes, blocks


def _overwritable(node: Computed) -> list[Node]:
    sources = (node.inputs[position] for position in sorted(node.task.overwrites))
    return [source for source in sources if source and node.inputs.count(source) == 1]
