"""`out=`, `where=` and operators such as `+=`, for every op, whose own code has none of them."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast, get_args

import numpy as np

from vkops import _registry as ops
from vkops._arguments import Casting, Shape, broadcast_shapes, choice
from vkops._dtypes import BOOL, DTYPES, Array, DType, is_float, is_integer
from vkops._errors import DTypeError, ShapeError, VkopsError
from vkops._ops.decorators import Kind, array_op, parameters_of
from vkops._ops.engine import is_dense
from vkops._ops.indexing.assignment import converted, write
from vkops._ops.indexing.subscripts import EVERYTHING
from vkops._ops.last_op import compute_into
from vkops._ops.logic import where as choose
from vkops._ops.manipulation.shape import broadcast_to
from vkops._ops.masked_reductions import MASKED_REDUCTIONS, as_mask
from vkops._ops.operands import as_tensor, device_of, operand_pair
from vkops._ops.updating import assigning, target
from vkops._tensor import Tensor, TensorLike
from vkops._tracing import tracing

_Function = Callable[..., Any]

_SMALL = 2**16  # bytes; up to here, trading memory with a new result is quicker than sparing it
_ACCUMULATING = {"sum", "prod", "nansum", "cumsum", "cumprod", "cumulative_sum", "cumulative_prod"}


def _call_with_output(
    function: _Function, kind: Kind, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """Call an op that was given more than its own arguments."""
    own, more = _names(function)
    if len(args) > len(own) and own:
        if len(args) > len(own) + len(more):
            return inspect.unwrap(function)(*args)  # for Python's own error
        extra = dict(zip(more, args[len(own) :], strict=False))
        if twice := extra.keys() & kwargs.keys():
            raise DTypeError(f"{twice.pop()} is given both by position and by name")
        args, kwargs = args[: len(own)], kwargs | extra
    out, mask = kwargs.pop("out", None), kwargs.pop("where", True)
    casting, name = kwargs.pop("casting", "same_kind"), function.__name__
    rule = choice("casting", casting, get_args(Casting))
    if rule in ("no", "equiv") or (rule == "safe" and kwargs.get("dtype") is not None):
        raise DTypeError(f"casting={rule!r} is not checked for operands; compare their dtypes")
    out = out[0] if type(out) is tuple and len(out) == 1 else out
    if isinstance(out, Tensor | np.ndarray):
        given = dict(zip(own, args, strict=False)) | kwargs
        given |= _implied_by(out, function, given)
        args, kwargs = [given.pop(each) for each in own[: len(args)]] or args, given
    if name in MASKED_REDUCTIONS:
        if (initial := kwargs.pop("initial", None)) is not None or mask is not True:
            function = functools.partial(MASKED_REDUCTIONS[name], function, mask, initial)
        mask = True
    elif "initial" in kwargs or (mask is not True and kind is not Kind.ELEMENTWISE):
        raise DTypeError("it takes no where= or initial=; choose the elements with vk.where")
    compute = functools.partial(function, *args, **kwargs)
    device = None if device_of(*args) else device_of(out)  # for operands that are all on the host
    with device or contextlib.nullcontext():
        return _with_output(compute, out, mask, casting, broadcasts=kind is Kind.ELEMENTWISE)


@functools.cache
def _names(function: _Function) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those of the op's own positional arguments, and of those that NumPy takes after them."""
    code = inspect.unwrap(function).__code__
    own = () if code.co_flags & inspect.CO_VARARGS else code.co_varnames[: code.co_argcount]
    theirs = getattr(np, function.__name__, None)
    if isinstance(theirs, np.ufunc) or theirs in (np.concatenate, np.dot):  # written in C
        return own, ("out",)
    parameters = parameters_of(theirs).values() if callable(theirs) else ()
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return own, tuple(names[len(own) :]) if "out" in names else ()


def _implied_by(
    out: Tensor | Array, function: _Function, given: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments that `out` stands for."""
    name, parameters = function.__name__, parameters_of(function)
    implied: dict[str, Any] = {}
    if any(getattr(each, "quant", None) for each in given.values()):
        implied["out_quant"] = getattr(out, "quant", None)
    elif name in _ACCUMULATING and out.dtype in DTYPES:
        if np.can_cast(getattr(given.get("x"), "dtype", BOOL), out.dtype, "same_kind"):
            implied["dtype"] = out.dtype
    elif name == "matmul" and is_integer(out.dtype):  # its int32 sums wrap as NumPy's would
        dtypes = [getattr(each, "dtype", None) for each in given.values()]
        if set(dtypes) == {out.dtype}:
            implied["dtype"] = out.dtype
    elif name in ("random", "standard_normal"):
        implied["size"] = out.shape
    return {
        key: value for key, value in implied.items() if key in parameters and given.get(key) is None
    }


def _in_place(x: Tensor, name: str, other: TensorLike) -> Tensor:
    """`x += other`, and its kin."""
    function = getattr(ops, name)
    if x.quant is not None or name == "matmul" or tracing():
        function(x, other, out=x)
        return x
    try:
        _with_output(functools.partial(function, x, other), x)
    except VkopsError as error:
        error._op = name
        raise
    return x


def _unmasked(result: Any, mask: Any) -> Any:
    """With no `out`, NumPy leaves open what a result holds where its mask is false."""
    if mask is True:
        return result
    if type(result) is tuple:
        return tuple(_unmasked(each, mask) for each in result)
    return choose(as_mask(mask, result), result, result)


def _with_output(
    compute: Callable[[], Any],
    out: Any,
    mask: Any = True,
    casting: Any = "same_kind",
    *,
    broadcasts: bool = True,
) -> Any:
    """Write the result of `compute()` to `out`, wherever `mask` holds, and return `out`."""
    out = out[0] if type(out) is tuple and len(out) == 1 else out
    if out is None:
        return _unmasked(compute(), mask)
    if isinstance(out, np.ndarray):
        result = _checked(compute(), out.shape, out.dtype, casting, broadcasts)
        chosen = mask if mask is True else as_mask(mask, result).numpy()
        values = result.numpy() if result.quant is None else ops.dequantize(result).numpy()
        np.copyto(out, values, "unsafe", chosen)
        return out
    with assigning:  # from the reading too, so that no other thread's update is lost
        if type(out) is tuple:
            return _into_several(out, compute(), mask, casting, broadcasts)
        x = target(out, "out")
        if x.nbytes <= _SMALL or not is_dense(x) or tracing():
            write(x, EVERYTHING, _values_for(x, compute(), mask, casting, broadcasts))
        else:
            assigned = functools.partial(
                _values_for, x, mask=mask, casting=casting, broadcasts=broadcasts
            )
            compute_into(x, lambda: broadcast_to(assigned(compute()), x.shape))
    return out


def _into_several(
    outs: tuple[Any, ...], results: Any, mask: Any, casting: Any, broadcasts: bool
) -> tuple[Any, ...]:
    count = len(results) if isinstance(results, tuple) else 1
    if count != len(outs):
        raise ShapeError(f"out has {len(outs)} tensors, for {count} results")
    pairs = list(zip(outs, results, strict=True))
    for out, result in pairs:  # so that an error leaves them all as they were
        if isinstance(out, Tensor) or not (out is None or isinstance(out, np.ndarray)):
            _values_for(target(out, "out"), result, mask, casting, broadcasts)
    return tuple(
        _with_output(result.__copy__, out, mask, casting, broadcasts=broadcasts)
        for out, result in pairs
    )


def _values_for(x: Tensor, result: Any, mask: Any, casting: Any, broadcasts: bool) -> Tensor:
    """What to assign to the whole of `x`."""
    if type(result) is not Tensor or result._spec is not x._spec:
        is_real = x.quant is not None and is_float(getattr(result, "dtype", BOOL))
        _checked(result, x.shape, result.dtype if is_real else x.dtype, casting, broadcasts)
        result = converted(x, EVERYTHING, result)
    elif type(casting) is not str or casting != "same_kind":
        choice("casting", casting, get_args(Casting))
    if mask is True:
        return cast(Tensor, result)
    _check_shape((chosen := as_mask(mask, x)).shape, x.shape, broadcasts=True)
    return choose(chosen, result.stored, x.stored).with_quant(x.quant)


def _checked(result: Any, shape: Shape, dtype: DType, casting: Any, broadcasts: bool) -> Tensor:
    if not isinstance(result, Tensor):
        raise DTypeError("out is for a result that is one tensor; assign each result instead")
    _check_shape(result.shape, shape, broadcasts)
    rule: Any = choice("casting", casting, get_args(Casting))
    # NumPy knows no order between float16 and bfloat16.
    is_alike = rule == "same_kind" and is_float(result.dtype) and is_float(dtype)
    if not (is_alike or np.can_cast(result.dtype, dtype, rule)):
        raise DTypeError(
            f"cannot cast the {result.dtype} result to {dtype} by the rule {rule!r}; make a new "
            "tensor, as in `x = x + y`, or pass out= with casting='unsafe'"
        )
    return result


def _check_shape(shape: Shape, wanted: Shape, broadcasts: bool) -> None:
    if shape != wanted and not (broadcasts and broadcast_shapes(shape, wanted) == wanted):
        raise ShapeError(
            f"a result of shape {shape} does not fit an output of shape {wanted}; make a new "
            "tensor, as in `x = x + y`"
        )


@array_op
def copyto(
    dst: Tensor, src: TensorLike, casting: Casting = "same_kind", where: TensorLike = True
) -> None:
    """Assign `src` to `dst`, wherever `where` holds, if the rule `casting` allows its dtype.

    >>> x = vk.zeros(3, "int32")
    >>> vk.copyto(x, 7, where=[True, False, True])
    >>> x.tolist()
    [7, 0, 7]
    """
    if not isinstance(dst, np.ndarray):
        target(dst, "dst")
    like = dst.stored if isinstance(dst, Tensor) and dst.quant is None else None
    values = as_tensor(src, device_of(dst)) if like is None else operand_pair(like, src)[1]
    _with_output(lambda: values, dst, where, casting)
