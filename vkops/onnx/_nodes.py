"""One op of a file: checked against its schema, and brought to the form of the newest opset."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto
from onnx.defs import OpSchema

from vkops._errors import ModelError
from vkops._model.graph import Node
from vkops._ops.random import first_state
from vkops.onnx._file import File, Slots, array_of

OLDEST_OPSET = (
    7  # older ones broadcast differently, so they may use only ops that stayed as they were
)

RANDOM_OPS = "RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike", "Bernoulli"

UP_WHEN_SHRINKING = "that of opset 10"  # a `nearest_mode`, which rounds down otherwise

_OPTIONAL = OpSchema.FormalParameterOption.Optional
# Attributes of old opsets, with their places among the operands in later ones.
_NOW_OPERANDS = {
    "Clip": {"min": 1, "max": 2},
    "DFT": {"axis": 2},
    "Dropout": {"ratio": 1},
    "Pad": {"pads": 1, "value": 2},
    "Reduce": {"axes": 1},
    "Slice": {"starts": 1, "ends": 2, "axes": 3},
    "Split": {"split": 1},
    "Squeeze": {"axes": 1},
    "TopK": {"k": 1},
    "Unsqueeze": {"axes": 1},
    "Upsample": {"scales": 1},
}


@dataclass(frozen=True)
class OnnxNode(Node):
    """`op` has its domain in front, unless that is ONNX's own: "com.microsoft.MatMulNBits".

    `options` are the attributes, with the schema's defaults. `subgraphs` are in the alphabetical
    order of their attributes.
    """

    name: str = ""
    opset: int = onnx.defs.onnx_opset_version()  # the version of its domain
    proto: bytes = b""  # of an op that is run by its function body

    def __str__(self) -> str:
        return f"op {repr(self.name) if self.name else self.index} ({self.op})"


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def qualified(domain: str, op_type: str) -> str:
    return f"{domain}.{op_type}" if domain_of(domain) else op_type


def opsets_of(imports: Sequence[onnx.OperatorSetIdProto]) -> dict[str, int]:
    found = {domain_of(each.domain): each.version for each in imports}
    newest = onnx.defs.onnx_opset_version()
    if (version := found.get("", newest)) > newest:
        raise ModelError(f"the model has opset {version}, past {newest}; upgrade the onnx package")
    return found


@functools.lru_cache(1024)
def schema_of(domain: str, op_type: str, opset: int) -> OpSchema | None:
    try:
        return onnx.defs.get_schema(op_type, opset, domain)
    except onnx.defs.SchemaError:
        return None


def refuse_outdated(schema: OpSchema) -> None:
    later = schema_of(schema.domain, schema.name, OLDEST_OPSET)
    if not schema.domain and later is not None and later.since_version > schema.since_version:
        raise ModelError(
            f"the model's {schema.name} is older than opset {OLDEST_OPSET}; convert the model with "
            "onnx.version_converter"
        )


def has_body(schema: OpSchema) -> bool:
    return bool(schema.has_function or schema.has_context_dependent_function)  # type: ignore[attr-defined]


@functools.lru_cache(1024)
def defaults(schema: OpSchema) -> dict[str, AttributeProto]:
    found = {name: each.default_value for name, each in schema.attributes.items()}
    return {name: value for name, value in found.items() if value.type}


def check(
    schema: OpSchema,
    operands: Sequence[int | None],
    results: int,
    attributes: Mapping[str, AttributeProto],
) -> None:
    for what, count, least, most in (
        ("operands", len(operands), schema.min_input, schema.max_input),
        ("results", results, schema.min_output, schema.max_output),
    ):
        if not least <= count <= most:
            raise ValueError(f"it cannot have {count} {what}")
    formal = schema.inputs
    for place, operand in enumerate(operands):
        if operand is None and formal[min(place, len(formal) - 1)].option != _OPTIONAL:
            raise ValueError(f"it lacks its operand {place}")
    known: Mapping[str, Any] = schema.attributes
    for name, attribute in attributes.items():
        if name not in known or attribute.type != known[name].type.value:
            raise ValueError(f"it has no attribute {name!r} of that type")
    if missing := [
        name for name, each in known.items() if each.required and name not in attributes
    ]:
        raise ValueError(f"it lacks the attribute {missing[0]!r}")


def value_of(attribute: AttributeProto, file: File) -> Any:
    """Lists come as tuples, text as str, and a tensor as an array."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(plain, value))
        if isinstance(value, onnx.TensorProto):
            return array_of(value, file)
        return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value

    return plain(onnx.helper.get_attribute_value(attribute))


def literal(value: Any) -> Any:
    """An attribute's number or numbers as an array."""
    array = np.asarray(value)
    return array.astype(np.float32 if array.size and array.dtype == float else np.int64)


def upgrade(
    op: str, opset: int, operands: list[int | None], options: dict[str, Any], slots: Slots
) -> None:
    """Make constant operands of those attributes that later opsets have made operands.

    A random op gets its generator's state as its first operand.
    """
    for name, place in _NOW_OPERANDS.get("Reduce" if op.startswith("Reduce") else op, {}).items():
        if name in options:
            operands += [None] * (place + 1 - len(operands))
            operands[place] = slots.constant(literal(options.pop(name)))
    if op in RANDOM_OPS:
        operands.insert(0, _generator(options.get("seed"), slots))
    if op == "Upsample" or (op == "Resize" and opset < 11):
        operands.insert(1, None)
        options.update(coordinate_transformation_mode="asymmetric", nearest_mode=UP_WHEN_SHRINKING)


def _generator(seed: float | None, slots: Slots) -> int:
    slot = slots.constant(first_state(None if seed is None else [int(np.float32(seed).view("u4"))]))
    slots[slot] = replace(slots[slot], is_variable=True)
    return slot
