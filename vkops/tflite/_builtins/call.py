"""What a builtin's function is given, and what the table says about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vkops._arguments import Activation
from vkops._dtypes import INT32, INT64, Array, DType
from vkops._errors import ModelError
from vkops._model.graph import Slot
from vkops._model.operators import Operator, Visit, one_for_each_result
from vkops._model.shape_arithmetic import HOST_OPS
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor
from vkops.tflite._file import enum_names
from vkops.tflite._tensors import PACKED_BITS

_ACTIVATIONS: dict[str, Activation] = {
    "NONE": None,
    "RELU": "relu",
    "RELU_N1_TO_1": "relu1",
    "RELU6": "relu6",
}


@dataclass(frozen=True)
class Call:
    """One use of a builtin, but for its operands."""

    ops: Any  # `vkops`; in shape arithmetic, `HOST_OPS`
    options: Mapping[str, Any]
    results: Sequence[Spec]  # as declared: the dtype and quantization count, the shape does not
    known: Sequence[Array | None]  # the values of those operands that the host has
    visit: Visit

    @property
    def dtype(self) -> DType:
        return self.results[0].dtype

    @property
    def quant(self) -> Quant | None:
        return self.results[0].quant

    @property
    def activation(self) -> Activation:
        name = self.enum("FusedActivationFunction", "ActivationFunctionType")
        if name not in _ACTIVATIONS:
            raise ModelError(f"vkops lacks the fused activation {name}")
        return _ACTIVATIONS[name]

    @property
    def window(self) -> dict[str, Any]:
        """The keywords that convolutions and pooling share."""
        stride = self.option("StrideH"), self.option("StrideW")
        padding = self.enum("Padding", "Padding").lower()
        return {"stride": stride, "padding": padding, "activation": self.activation}

    def option(self, name: str) -> Any:
        """As in LiteRT, every option is 0 where the file has no table of them."""
        return self.options.get(name, 0)

    def enum(self, option: str, enum: str) -> str:
        value = self.option(option)
        if value not in enum_names(enum):
            raise ModelError(f"{value} is no value of the option {option}")
        return enum_names(enum)[value]

    def activated(self, x: Tensor) -> Tensor:
        """`x` after the fused activation, for an op that is made of several."""
        if self.activation is None:
            return x
        result: Tensor = self.ops.maximum(x, x, activation=self.activation)
        return result


@dataclass(frozen=True)
class Builtin(Operator):
    """`run(call, *operands)` gives a tensor, or a list of them.

    The file's quantization is then declared on each, as LiteRT's kernels only write integers.
    """

    ignores_scales: bool = False  # it takes quantized operands as plain integers

    def results(self, visit: Visit, operands: Sequence[Any]) -> Sequence[Any]:
        call, operands = self.arguments(visit, operands)
        results = one_for_each_result(visit.node, self.run(call, *operands))
        if visit.ops is HOST_OPS:  # NumPy's dtypes, which the caller corrects
            return results
        return list(map(as_declared, results, map(visit.slots.__getitem__, visit.node.results)))

    def arguments(self, visit: Visit, operands: Sequence[Any]) -> tuple[Call, list[Any]]:
        """What `run` is given."""
        node = visit.node

        def unscaled(spec: Spec) -> bool:
            return spec.dtype == INT32 and node.op != "QUANTIZE"

        def taken(x: Any) -> Any:
            is_scaled = isinstance(x, Tensor) and x.quant is not None
            return x.stored if is_scaled and (self.ignores_scales or unscaled(x.spec)) else x

        specs = (visit.slots[slot].spec for slot in node.results)
        results = [Spec(spec.shape, spec.dtype) if unscaled(spec) else spec for spec in specs]
        call = Call(visit.ops, node.options, results, visit.known, visit)
        return call, list(map(taken, operands))


def as_declared(result: Any, slot: Slot) -> Any:
    if (result.dtype, slot.spec.dtype) == (INT32, INT64):  # as indices and shapes may be
        result = result.astype(INT64)
    if result.dtype != slot.spec.dtype:
        raise ModelError(f"it gives {result.dtype} here, but the file asks for {slot.spec.dtype}")
    if bits := PACKED_BITS.get(slot.file_type):
        result = getattr(result, "stored", result).clip(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    if not isinstance(result, Tensor):
        return result
    return result if result.quant == slot.spec.quant else result.with_quant(slot.spec.quant)
