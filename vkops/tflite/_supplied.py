"""Rows for the ops that a user supplies."""

import functools
import re
from collections.abc import Callable
from typing import Any

import vkops as vk
from vkops._model.operators import one_for_each_result
from vkops._model.supplied import Functions, call_supplied
from vkops._spec import Spec
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Builtin, Call
from vkops.tflite._file import custom_name


def supplied_rows(ops: Functions) -> dict[str, Builtin]:
    """A name may be that of a builtin, a custom op or a composite."""
    return {
        key: Builtin(functools.partial(_run, function), any_operands=True)
        for name, function in ops.items()
        for key in (name, custom_name(name))
    }


def _run(function: Callable[..., Any], call: Call, *operands: Tensor | None) -> list[Tensor]:
    attributes = call.options
    if not call.visit.node.op.startswith("custom op"):  # as the schema spells them: stride_h
        attributes = {re.sub(r"\B([A-Z])", r"_\1", k).lower(): v for k, v in attributes.items()}
    results = one_for_each_result(call.visit.node, call_supplied(function, operands, attributes))
    return list(map(_rounded, results, call.results))


def _rounded(result: Tensor, declared: Spec) -> Tensor:
    """Real values as the integers that the file asks for. Plain integers are taken as stored."""
    if declared.quant is None or result.quant == declared.quant:
        return result
    if result.quant is not None:
        return vk.requantize(result, declared.quant, declared.dtype)
    return (
        vk.quantize(result, declared.quant, declared.dtype) if result.dtype.kind == "f" else result
    )
