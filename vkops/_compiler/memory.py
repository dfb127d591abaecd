"""Lays temporaries out so that those with separate lifetimes share memory."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from vkops._plan import round_up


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


def lay_out(lifetimes: Mapping[Hashable, Lifetime], alignment: int, largest: int) -> Layout:
    """Largest first, each at the lowest address that is free for all of its life."""
    largest -= largest % alignment
    taken: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    live: defaultdict[int, int] = defaultdict(int)
    places: dict[Hashable, tuple[int, int]] = {}
    arenas: defaultdict[int, int] = defaultdict(int)
    for key, life in sorted(lifetimes.items(), key=lambda item: -item[1].nbytes):
        nbytes, steps = round_up(max(life.nbytes, 1), alignment), range(life.first, life.last + 1)
        address = 0
        for start, end in sorted({span for step in steps for span in taken[step]}):
            if address + nbytes <= start:
                break
            address = max(address, end)
            if address % largest + nbytes > largest:
                address = round_up(address, largest)
        arena, offset = places[key] = divmod(address, largest)
        arenas[arena] = max(arenas[arena], offset + nbytes)
        for step in steps:
            taken[step].append((address, address + nbytes))
            live[step] += life.nbytes
    sizes = [arenas[arena] for arena in range(max(arenas, default=-1) + 1)]
    return Layout(places, sizes, max(live.values(), default=0))
