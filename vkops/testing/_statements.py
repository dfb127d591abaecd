"""Indexing, assignment and random draws as functions, which their references are."""

import copy
import operator
from collections.abc import Callable
from typing import Any

import vkops


def _on_copy(change: Callable[..., None]) -> Callable[..., vkops.Tensor]:
    def changed(x: vkops.Tensor, index: Any, value: Any) -> vkops.Tensor:
        x = copy.copy(x)
        change(x, index, value)
        return x

    return changed


def _first_draw(seed: int, method: str, *args: Any, **kwargs: Any) -> Any:
    return getattr(vkops.random.default_rng(seed), method)(*args, **kwargs)


STATEMENTS: dict[str, Callable[..., vkops.Tensor]] = {
    "getitem": operator.getitem,
    "setitem": _on_copy(operator.setitem),
    "add_at": _on_copy(vkops.add_at),
    "default_rng": _first_draw,
}
