"""How much code a driver makes of a module, once it has inlined every function."""

import functools

import numpy as np

from vkops._spirv.binary import Opcode

_FUNCTION = 5 << 16 | Opcode.FUNCTION


def inlined_words(spirv: bytes) -> int:
    """An estimate, as it finds instructions by their first words and does not parse them."""
    words = np.frombuffer(spirv, np.uint32)
    starts = np.flatnonzero(words[:-2] == _FUNCTION)
    calls = np.flatnonzero((words[:-3] & 0xFFFF == Opcode.FUNCTION_CALL) & (words[:-3] >> 18 > 0))
    sizes = np.diff(starts, append=len(words)).tolist()
    numbers = {name: number for number, name in enumerate(words[starts + 2].tolist())}
    callees = np.split(words[calls + 3], np.searchsorted(calls, starts))[1:]

    @functools.cache
    def size(number: int) -> int:
        called = (numbers[name] for name in callees[number].tolist() if name in numbers)
        return int(sizes[number]) + sum(map(size, called))

    return max(map(size, range(len(starts))), default=0)
