"""Finds the weights in a model's bytes, of which protobuf would only give copies."""

from collections.abc import Iterator

_GRAPH, _INITIALIZER, _NAME, _RAW_DATA = 7, 5, 8, 9  # the numbers of those fields
_VARINT, _WITH_LENGTH = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def raw_weights(model: memoryview) -> dict[str, memoryview]:
    """The main graph's, by name. `model` has been parsed, so it is well formed."""
    graphs = (value for number, value in _fields(model) if number == _GRAPH)
    tensors = (
        value for each in graphs for number, value in _fields(each) if number == _INITIALIZER
    )
    found = (dict(_fields(each)) for each in tensors)
    return {
        str(each[_NAME], errors="surrogateescape"): each[_RAW_DATA]
        for each in found
        if {_NAME, _RAW_DATA} <= each.keys()
    }


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Those that have a length. It stops at a group, which ONNX does not use."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        if (kind := tag & 7) in _FIXED_BYTES:
            at += _FIXED_BYTES[kind]
        elif kind in (_VARINT, _WITH_LENGTH):
            length, at = _varint(message, at)
            if kind == _WITH_LENGTH:
                yield tag >> 3, message[at : at + length]
                at += length
        else:
            return


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while (byte := message[at]) & 0x80:
        value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1
    return value | byte << shift, at + 1
