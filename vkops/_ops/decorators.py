"""Makes functions public ops: their errors name them, and they take NumPy's `out=` and `where=`."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any, ParamSpec, TypedDict, TypeVar

from vkops import _registry as ops
from vkops._arguments import ARGUMENT_HINTS, Casting
from vkops._dtypes import Array
from vkops._errors import ComplexError, VkopsError
from vkops._ops.engine import alias
from vkops._tensor import Tensor, TensorLike
from vkops._tracing import tracing

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Kind(Enum):
    PLAIN = auto()
    ELEMENTWISE = auto()
    ARRAY = auto()


# An op names one of these in its signature, for editors and type checkers. Its body gets none.
class Output(TypedDict, total=False):
    out: Tensor | Array | tuple[Tensor | Array] | None
    casting: Casting


class MaskedOutput(Output, total=False):
    where: TensorLike


class ReducedOutput(MaskedOutput, total=False):
    initial: TensorLike


OUTPUT_KEYWORDS = ReducedOutput.__optional_keys__


def op(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Its results are row-major and independent, and one of rank 0 is a scalar.

    So its body may return an operand, or a view of one.
    """
    return _public(function, Kind.PLAIN)


def ufunc(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """An elementwise `op`. It takes `where=`, and its result broadcasts to `out`."""
    return _public(function, Kind.ELEMENTWISE)


def array_op(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Its results are as its body gives them: they may be views, or arrays of rank 0."""
    return _public(function, Kind.ARRAY)


def _public(function: Callable[Arguments, Result], kind: Kind) -> Callable[Arguments, Result]:
    code = function.__code__
    most = sys.maxsize if code.co_flags & inspect.CO_VARARGS else code.co_argcount
    own = frozenset(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    may_share = kind is Kind.ARRAY

    @functools.wraps(function)
    def public(*args: Any, **kwargs: Any) -> Any:
        if (context := tracing()) and context.op is None:
            return context.call_op(function.__name__, public, args, kwargs)
        try:
            if len(args) > most or (kwargs and not own.issuperset(kwargs)):
                _refuse_unknown(function, kwargs.keys() - own - OUTPUT_KEYWORDS)
                return ops._call_with_output(public, kind, args, kwargs)
            try:
                result: Any = function(*args, **kwargs)
            except ComplexError as error:
                result = ops._in_complex_form(function.__name__, args, kwargs, error)
            if type(result) is Tensor:
                storage = result._storage
                if may_share or (storage.is_new and result._layout is None):
                    storage.is_new = False
                    return result
            return result if may_share else _independent(result)
        except VkopsError as error:
            error._op = function.__name__
            raise

    return public


@functools.cache
def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # a C function of an older NumPy, whose arguments are in the op's order
        return {}


def _refuse_unknown(function: Callable[..., Any], keywords: set[str]) -> None:
    for name in keywords:
        hint = f"; {ARGUMENT_HINTS[name]}" if name in ARGUMENT_HINTS else ""
        raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}{hint}")


def _independent(result: Any) -> Any:
    if type(result) is Tensor:
        result = alias(result)
        result._storage.is_new = False
    elif isinstance(result, tuple | list):
        return getattr(result, "_make", type(result))(map(_independent, result))
    return result
