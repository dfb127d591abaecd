"""Reads the listings of Mesa's compiler for AMD's chips, up to RDNA3."""

import re
from collections.abc import Iterator, Sequence

_MULTIPLY = re.compile(r"v_(dual_)?(fma|fmac|mad|mac|dot\d|dot\dc|wmma)_")
_LOAD = re.compile(r"(buffer|global)_load")
_WAIT = re.compile(r"s_waitcnt .*vmcnt\((\d+)\)")


def _loops(listing: str) -> Iterator[list[str]]:
    """The instructions from each backward branch's target to the branch."""
    lines = [line.strip() for line in listing.splitlines()]
    labels = {line[:-1]: place for place, line in enumerate(lines) if re.fullmatch(r"BB\d+:", line)}
    for place, line in enumerate(lines):
        target = re.match(r"s_c?branch\w* (BB\d+)", line)
        if target and labels.get(target[1], place) < place:
            yield [each for each in lines[labels[target[1]] : place + 1] if ";" in each]


def _main_loop(listing: str, doing: re.Pattern[str]) -> Sequence[str]:
    """The shortest of those that have the most such instructions; none if no loop has any."""

    def weight(body: Sequence[str]) -> tuple[int, int]:
        return sum(bool(doing.match(each)) for each in body), -len(body)

    return max([[], *_loops(listing)], key=weight)


def multiply_share(listing: str) -> float:
    body = _main_loop(listing, _MULTIPLY)
    return sum(bool(_MULTIPLY.match(each)) for each in body) / len(body)


def loads_in_flight(listing: str) -> int:
    """The most that a wave has asked for and not yet waited for, in its main loop if any."""
    now = most = 0
    for line in [*_main_loop(listing, _LOAD)] * 2 or map(str.strip, listing.splitlines()):
        if wait := _WAIT.match(line):
            now = min(now, int(wait[1]))
        now += bool(_LOAD.match(line))
        most = max(most, now)
    return most
