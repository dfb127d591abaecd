"""Reads an op's options: a builtin's table, or a custom op's bytes."""

import functools
from typing import Any

from vkops._errors import ModelError
from vkops.tflite._file import OUT_OF_RANGE, File, enum_names, field_offset, schema

# The builtins whose table is not named after them.
_TABLES = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), "Pool2D"),
    **dict.fromkeys(("SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"), "Reducer"),
    **dict.fromkeys(("REDUCE_ANY", "REDUCE_ALL"), "Reducer"),
    "CONV_3D_TRANSPOSE": "Conv3D",
    **dict.fromkeys(("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"), "Random"),
    "L2_NORMALIZATION": "L2Norm",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
}
_QUANT_SPEC_FIELD = 5  # of FullyConnectedOptions; newer than the package's accessors
_MAX_ATTRIBUTE_DEPTH = 8


def read_options(file: File, operator: Any, builtin: str) -> dict[str, Any]:
    """The fields by their names in the schema. As in LiteRT, another op's table is ignored."""
    own = _TABLES.get(builtin, builtin.replace("_", "")) + "Options"
    for union in ("BuiltinOptions", "BuiltinOptions2"):
        name = enum_names(union).get(getattr(operator, f"{union}Type")(), "NONE")
        if name.lower() == own.lower() and (table := getattr(operator, union)()) is not None:
            break
    else:
        return {}
    options = getattr(schema(), name)()
    options.Init(table.Bytes, table.Pos)
    scalars, vectors = _fields(name)
    fields = {field: getattr(options, field)() for field in scalars}
    fields |= {k: file.text(v) for k, v in fields.items() if v is None or isinstance(v, bytes)}
    fields |= {
        field: file.numbers(getattr(options, f"{field}AsNumpy")()).tolist() for field in vectors
    }
    if builtin == "FULLY_CONNECTED" and (offset := field_offset(options, _QUANT_SPEC_FIELD)):
        fields["QuantSpecLength"] = table.VectorLen(offset)
    if builtin == "STABLEHLO_COMPOSITE":
        fields["Attributes"] = _attributes(file, bytes(fields.pop("CompositeAttributes")))
    return fields


def read_branches(file: File, operator: Any) -> list[int]:
    """The subgraphs of STABLEHLO_CASE, whose table is newer than the package."""
    from flatbuffers.number_types import Int32Flags

    table = operator.BuiltinOptions2()
    offset = table and table.Offset(4)
    return list(file.numbers(offset and table.GetVectorAsNumpy(Int32Flags, offset)).tolist())


def read_custom_options(file: File, operator: Any) -> dict[str, Any]:
    return _attributes(file, file.numbers(operator.CustomOptionsAsNumpy()).tobytes())


def _attributes(file: File, data: bytes) -> dict[str, Any]:
    """Those of a FlexBuffers map, which is the convention. Other bytes come as `options`."""
    from flatbuffers import flexbuffers

    try:
        root = flexbuffers.GetRoot(data)
        found: dict[str, Any] | None = _flexible(file, root, 0) if root.IsMap else None
    except ModelError:
        raise
    except (*OUT_OF_RANGE, AssertionError, KeyError):
        found = None
    return found if found is not None else {"options": data} if data else {}


def _flexible(file: File, value: Any, depth: int) -> Any:
    """The library would follow offsets that lead back, or that all lead to the same place."""
    if depth > _MAX_ATTRIBUTE_DEPTH:
        raise ModelError(f"its attributes are nested over {_MAX_ATTRIBUTE_DEPTH} deep, the limit")
    file.spend(1024)
    if value.IsMap:
        pairs = zip(value.AsMap.Keys, value.AsMap.Values, strict=True)
        return {_flexible(file, key, depth): _flexible(file, x, depth + 1) for key, x in pairs}
    if value.IsVector:
        return [_flexible(file, item, depth + 1) for item in value.AsVector]
    found = value.Value
    file.spend(64 * len(found) if isinstance(found, str | bytes | list) else 0)
    return found


@functools.cache
def _fields(table: str) -> tuple[list[str], list[str]]:
    """The scalar and the vector fields of a table, going by the names of its accessors."""
    accessors = vars(getattr(schema(), table))
    vectors = [name.removesuffix("AsNumpy") for name in accessors if name.endswith("AsNumpy")]
    parts = {field + part for field in vectors for part in ("", "AsNumpy", "Length", "IsNone")}
    fields = (name for name in accessors if not name.startswith(("_", "GetRootAs", table)))
    return [name for name in fields if name not in ("Init", *parts)], vectors
