"""What makes a user's kernel an op: its name in errors and profiles, and where it runs."""

from collections.abc import Callable, Sequence
from typing import Any

from vkops._errors import ArgumentError
from vkops._ops import labels
from vkops._ops.engine import apply, apply_several, folder
from vkops._plan import Task
from vkops._tensor import Tensor


def checked_name(name: object) -> str:
    if not (isinstance(name, str) and name and name.isprintable()):
        raise ArgumentError(f"name must be one line of text, not {name!r}")
    return name


def run(
    name: str,
    check: Callable[..., Task],
    operands: Sequence[Tensor],
    attributes: Sequence[Any],
    several: bool,
) -> Any:
    """One tensor, or a tuple of `several`."""
    if folder.get() and not labels.current():
        with labels.labelled(name):
            return run(name, check, operands, attributes, several)
    if several:
        return tuple(apply_several(check, operands, *attributes))
    return apply(check, operands, *attributes)
