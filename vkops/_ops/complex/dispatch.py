"""Runs an op's complex form, once its kernels have refused a complex operand or result."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from vkops._errors import ComplexError
from vkops._ops.complex import arithmetic, conversions, functions, reductions  # noqa: F401
from vkops._ops.complex.parts import Parts
from vkops._ops.complex.table import FORMS


def _in_complex_form(
    name: str, args: Sequence[Any], kwargs: Mapping[str, Any], refusal: ComplexError
) -> Any:
    if name not in FORMS:
        raise refusal
    known = _keywords(FORMS[name])
    given = {key: value for key, value in kwargs.items() if key in known or value is not None}
    for key in given.keys() - known:
        raise ComplexError(f"{key}= is not for complex numbers; leave it out") from None
    try:
        result = FORMS[name](*args, **given)
    except Exception as error:
        error.__suppress_context__ = True  # the refusal is no part of its story
        raise
    return result.joined() if isinstance(result, Parts) else result


@functools.cache
def _keywords(form: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(form).parameters)
