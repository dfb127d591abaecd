"""Android's conformance cases for the ops that move data."""

import nnapi
import pytest

import vkops as vk


def pad_v2(x, attrs):
    value = attrs["pad_value"]
    if x.quant is not None:
        value = (value - x.quant.zero_point) * x.quant.scale
    return vk.pad(x, attrs["paddings"], constant_values=value)


def plain_slice(x, attrs):
    spans = zip(attrs["begin"], attrs["size"], strict=True)
    return x[tuple(slice(begin, None if size == -1 else begin + size) for begin, size in spans)]


def strided_slice(x, attrs):
    def item(axis):
        begin = None if attrs["begin_mask"] >> axis & 1 else attrs["begin"][axis]
        end = None if attrs["end_mask"] >> axis & 1 else attrs["end"][axis]
        if attrs["shrink_axis_mask"] >> axis & 1:
            return begin or 0
        return slice(begin, end, attrs["strides"][axis])

    return x[tuple(map(item, range(x.ndim)))]


ONE_OPERAND = {
    "RESHAPE": lambda x, attrs: vk.reshape(x, attrs["shape"]),
    "TRANSPOSE": lambda x, attrs: vk.transpose(x, attrs["perm"]),
    "PAD": lambda x, attrs: vk.pad(x, attrs["paddings"]),
    "PAD_V2": pad_v2,
    "MIRROR_PAD": lambda x, attrs: vk.pad(x, attrs["paddings"], attrs["mode"]),
    "DEPTH_TO_SPACE": lambda x, attrs: vk.depth_to_space(x, **attrs),
    "SPACE_TO_DEPTH": lambda x, attrs: vk.space_to_depth(x, **attrs),
    "SPACE_TO_BATCH_ND": lambda x, attrs: vk.space_to_batch(x, **attrs),
    "BATCH_TO_SPACE_ND": lambda x, attrs: vk.batch_to_space(x, **attrs),
    "SQUEEZE": lambda x, attrs: vk.squeeze(x, attrs["axes"]),
    "EXPAND_DIMS": lambda x, attrs: vk.expand_dims(x, attrs["axis"]),
    "SPLIT": lambda x, attrs: vk.split(x, attrs["num_splits"], attrs["axis"]),
    "SLICE": plain_slice,
    "STRIDED_SLICE": strided_slice,
    "TILE": lambda x, attrs: vk.tile(x, attrs["multiples"]),
}


@pytest.mark.parametrize("op", ONE_OPERAND)
def test_one_operand(driver, public_data, op):
    nnapi.run_all(public_data, op, lambda c: ONE_OPERAND[op](*c.inputs, c.attrs), exact=True)


def test_gather(driver, public_data):
    nnapi.run_all(public_data, "GATHER", lambda c: vk.take(*c.inputs, **c.attrs), exact=True)


def test_concatenation(driver, public_data):
    def concatenate(case):
        return vk.concatenate(case.inputs, **case.attrs, out_quant=case.output.quant)

    nnapi.run_all(public_data, "CONCATENATION", concatenate, exact=True)
