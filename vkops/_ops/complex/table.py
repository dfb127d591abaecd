"""The table of complex forms. Each has its op's name, and the names of that op's arguments."""

from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import DTypeLike

from vkops._dtypes import DType, as_dtype, is_complex, promote
from vkops._ops.complex.parts import Parts
from vkops._ops.operands import imaginary_lost, operand_group
from vkops._tensor import Tensor, TensorLike

Form = TypeVar("Form", bound=Callable[..., Any])

FORMS: dict[str, Callable[..., Any]] = {}


def form(function: Form) -> Form:
    """It may return `Parts`."""
    FORMS[function.__name__] = function
    return function


def complex_dtype(dtype: DTypeLike | None, *operands: Tensor) -> DType:
    """The dtype that was asked for, or else the operands' common one."""
    found = promote(*(x.dtype for x in operands)) if dtype is None else as_dtype(dtype)
    if not is_complex(found):
        raise imaginary_lost(found)
    return found


def parts_of(*values: TensorLike, dtype: DTypeLike | None = None) -> list[Parts]:
    operands = operand_group(*values)
    common = complex_dtype(dtype, *operands)
    return [Parts.of(x, common) for x in operands]
