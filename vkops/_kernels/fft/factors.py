"""Cuts a transform's length into passes over memory, and those into stages of butterflies."""

import functools
import itertools
import math
from typing import NamedTuple, TypeAlias

MOST_STAGES = 6

Radices: TypeAlias = tuple[int, ...]


class Room(NamedTuple):
    """What a device has for a transform."""

    slots: int  # the elements that shared memory holds
    lines: int  # that a pass of a long transform should take side by side
    radices: Radices  # falling


def passes(length: int, room: Room) -> list[Radices] | None:
    """None if `length` has a prime factor that no butterfly takes."""
    if (primes := _primes(length, room.radices)) is None:
        return None
    for count in itertools.count(1):
        lengths = [1] * count
        for prime in primes:
            lengths[lengths.index(min(lengths))] *= prime
        if max(lengths) <= room.slots // (room.lines if count > 1 else 1):
            found = [_stages(each, room.radices) for each in lengths]
            if max(map(len, found)) <= MOST_STAGES:
                break
    return found


def _primes(length: int, radices: Radices) -> list[int] | None:
    found = []
    for factor in sorted(radices):
        while length % factor == 0:
            found.append(factor)
            length //= factor
    return found[::-1] if length == 1 else None


@functools.lru_cache(4096)
def _stages(length: int, radices: Radices) -> Radices:
    """The fewest, and of those the most even."""
    if length == 1 or length in radices:
        return (length,)
    ways = ((radix, *_stages(length // radix, radices)) for radix in radices if length % radix == 0)
    return min(ways, key=lambda way: (len(way), sum(way)))


def padded_length(least: int) -> int:
    """A length of at least so many points that is quick to transform."""
    return min(odd << (math.ceil(least / odd) - 1).bit_length() for odd in (1, 3, 5))
