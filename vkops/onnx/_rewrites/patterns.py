"""Finds trees of ops.

A pattern is a name, which stands for any tensor, and for the same one wherever it recurs; a float,
for a constant of rank 0; a tuple of an op's name and its operands' patterns; a list of patterns to
choose from; or a dict of one name and the pattern that its tensor must match.
"""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import ml_dtypes

from vkops._dtypes import is_float
from vkops.onnx._rewrites.editor import Editor

Pattern: TypeAlias = Any
Match: TypeAlias = dict[str, int]

_COMMUTATIVE = "Add", "Mul"
_SLACK = 1e-6  # relative; programs write constants such as sqrt(2 / pi) to six places or so


def matches(editor: Editor, pattern: Pattern, slot: int | None, bound: Match) -> Iterator[Match]:
    """Each way in which the tensor in `slot` is made as `pattern` says."""
    if slot is None:
        return
    if isinstance(pattern, str):
        if bound.get(pattern, slot) == slot:
            yield bound | {pattern: slot}
    elif isinstance(pattern, float):
        if _is_about(editor, slot, pattern):
            yield bound
    elif isinstance(pattern, list):
        for each in pattern:
            yield from matches(editor, each, slot, bound)
    elif isinstance(pattern, dict):
        ((name, inner),) = pattern.items()
        yield from _all(editor, (name, inner), (slot, slot), bound)
    elif (node := editor.writer(slot, pattern[0])) and len(node.operands) == len(pattern) - 1:
        yield from _all(editor, pattern[1:], node.operands, bound)
        if node.op in _COMMUTATIVE:
            yield from _all(editor, pattern[1:], node.operands[::-1], bound)


def _all(
    editor: Editor, patterns: Sequence[Pattern], slots: Sequence[int | None], bound: Match
) -> Iterator[Match]:
    if not patterns:
        yield bound
        return
    for more in matches(editor, patterns[0], slots[0], bound):
        yield from _all(editor, patterns[1:], slots[1:], more)


def _is_about(editor: Editor, slot: int, number: float) -> bool:
    value = editor.constant(slot)
    if value is None or value.ndim:
        return False
    if number.is_integer() or not is_float(value.dtype):
        return float(value) == number
    slack = max(_SLACK, float(ml_dtypes.finfo(value.dtype).eps) / 2)
    return abs(float(value) - number) <= slack * abs(number)
