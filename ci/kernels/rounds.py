"""Finds how often the loops of a GPU's code go round, though no GPU runs it.

The shader is edited twice. One copy has a mark in each loop, which shows in the compiler's listing.
The other counts each loop's rounds as lavapipe runs it on real data.
"""

import math
import re
from collections.abc import Callable, Collection, Sequence

import numpy as np

from ci.imitations.editing import Given, Words
from ci.kernels import nvidia_listings
from vkops._kernels.codes import Grid
from vkops._spirv.binary import Opcode, Storage
from vkops._spirv.editor import ModuleEditor

_MARK = 0x7E500000  # plus the loop's id
_MARKING = re.compile(r"(r\d+) += mov 0x7e5([0-9a-f]{5})\b|atom\.exch\S+ \[.*?\] (r\d+)")
_WORKGROUP = 2  # a scope


def _after_each_round(module: ModuleEditor, emit: Callable[[int], None]) -> None:
    """`emit` is given the loop's id, which is that of the block that ends a round."""
    ends: set[int] = set()

    def change(opcode: int, operands: Sequence[int]) -> bool:
        if opcode == Opcode.LOOP_MERGE:
            ends.add(operands[1])
        if is_end := opcode == Opcode.LABEL and operands[0] in ends:
            module.emit(opcode, *operands)
            emit(operands[0])
        return is_end

    module.rewrite(change)


def mark_loops(module: ModuleEditor) -> None:
    """With an atomic operation, which a compiler can neither drop nor move out of the loop."""
    words = Words(module)
    target, zero = words.shared_array(1), words.number(0)

    def mark(loop: int) -> None:
        item, value = words.shared_item(target, zero), words.number(_MARK + loop)
        words.of(Opcode.ATOMIC_EXCHANGE, item, words.number(_WORKGROUP), zero, value)

    _after_each_round(module, mark)


def _marks(text: str) -> list[int]:
    """A loop's id for each exchange. Neighbouring ones may share the move that sets their value."""
    held: dict[str, int] = {}
    found = []
    for target, loop, exchanged in _MARKING.findall(text):
        if target:
            held[target] = int(loop, 16)
        else:
            found.append(held[exchanged])
    return found


class Counter:
    """A rewrite that counts the rounds of one dispatch, for the loops in a marked listing."""

    def __init__(self, listing: str, invocations: int) -> None:
        self._listing, self._bodies = listing, nvidia_listings.loops(listing)
        if not all(map(_marks, self._bodies)):
            raise ValueError("the listing has a loop that the shader lacks")
        self._loops: Collection[int] = dict.fromkeys(_marks("".join(self._bodies)))
        self._rounds = np.zeros((invocations, len(self._loops)), np.uint32)

    def __call__(self, module: ModuleEditor) -> None:
        words = Words(module)
        counts = {loop: module.variable(words.word, Storage.PRIVATE) for loop in self._loops}

        def clear() -> None:
            for count in counts.values():
                module.emit(Opcode.STORE, count, words.number(0))

        def add(loop: int) -> None:
            if count := counts.get(loop):
                more = words.of(Opcode.I_ADD, words.of(Opcode.LOAD, count), words.number(1))
                module.emit(Opcode.STORE, count, more)

        def flat(outer: int, size: int, inner: int) -> int:
            return words.of(Opcode.I_ADD, words.of(Opcode.I_MUL, outer, size), inner)

        def report() -> None:
            row, column = (words.given(Given.WORKGROUP, axis) for axis in (1, 0))
            group = flat(row, words.number(Grid.ROW), column)
            own = flat(group, words.given(Given.WORKGROUP_SIZE), words.given(Given.INVOCATION))
            for place, count in enumerate(counts.values()):
                index = flat(own, words.number(len(counts)), words.number(place))
                words.store_on_host(self._rounds, index, words.of(Opcode.LOAD, count))

        module.allow_addresses()
        _after_each_round(module, add)
        words.at_start(clear)
        words.at_exits(report)

    def instructions(self, listed: int, warp: int) -> float:
        """All that the dispatch's invocations issue, if its kernel's listing has so many.

        A warp goes round as often as its slowest invocation, and its idle lanes count too.
        """
        invocations, marks = len(self._rounds), _marks(self._listing)
        warp = math.gcd(warp, invocations)
        totals = warp * self._rounds.reshape(invocations // warp, warp, -1).max(1).sum(0)
        # Inlining and unrolling copy a mark, and the copies share its rounds.
        each = {
            n: int(total) / marks.count(n) for n, total in zip(self._loops, totals, strict=True)
        }
        issued = float(listed * invocations)
        for body in self._bodies:
            length = nvidia_listings.instruction_count(body) - len(_MARKING.findall(body))
            issued += length * (max(each[loop] for loop in _marks(body)) - invocations)
        return issued
