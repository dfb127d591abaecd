"""Ops that the user supplies, through the `ops` argument of a `load`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import vkops as vk
from vkops._errors import ArgumentError
from vkops._tensor import Tensor

Functions: TypeAlias = Mapping[str, Callable[..., Any]]


def checked_functions(ops: Functions | None) -> dict[str, Callable[..., Any]]:
    ops = {} if ops is None else ops
    if not isinstance(ops, Mapping) or not all(
        isinstance(name, str) and callable(function) for name, function in ops.items()
    ):
        raise ArgumentError(f"ops maps the names of ops to functions, as a dict does; got {ops!r}")
    return dict(ops)


def call_supplied(
    function: Callable[..., Any], operands: Sequence[Tensor | None], attributes: Mapping[str, Any]
) -> list[Tensor]:
    """The function's results. It is given the attributes that it has parameters for."""
    signature = inspect.signature(function)
    parameters = list(signature.parameters.values())
    if not any(each.kind is each.VAR_KEYWORD for each in parameters):
        names = {each.name for each in parameters}
        attributes = {name: value for name, value in attributes.items() if name in names}
    try:
        signature.bind(*operands, **attributes)
    except TypeError as error:
        raise ArgumentError(
            f"its function must take {len(operands)} tensors, and then the attributes "
            f"{list(attributes)} by name: {error}"
        ) from None
    returned = function(*operands, **attributes)
    return list(map(vk.asarray, returned if isinstance(returned, list | tuple) else [returned]))
