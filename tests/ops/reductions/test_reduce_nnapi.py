"""NNAPI's cases of the reductions, softmax, pooling and resizing."""

from functools import partial

import nnapi
import numpy as np
import pytest

import vkops as vk


def reduce(op, case):
    (x,) = case.inputs
    axes = sorted({axis % x.ndim for axis in case.attrs["axes"]})  # NNAPI's may repeat
    return op(x, axes, keepdims=case.attrs["keepdims"])


def along_axis(op, case):
    return op(*case.inputs, **case.attrs)


def places(op, case):
    return along_axis(op, case).astype("int32")


def pool(op, case):
    attrs = dict(case.attrs)
    return op(*case.inputs, attrs.pop("filter_size"), stride=attrs.pop("strides"), **attrs)


def resize(method, case):
    (x,), attrs = case.inputs, dict(case.attrs)
    size, scales = attrs.pop("size"), attrs.pop("scales")
    if size is None:
        extents = x.shape[1:3] if attrs["layout"] == "NHWC" else x.shape[2:]
        size = (np.float32(extents) * np.float32(scales)).astype(int)
    return vk.resize(x, size, method=method, **attrs)


ADAPTERS = {
    "MEAN": partial(reduce, vk.mean),
    "REDUCE_SUM": partial(reduce, vk.sum),
    "REDUCE_MAX": partial(reduce, vk.max),
    "REDUCE_MIN": partial(reduce, vk.min),
    "ARGMAX": partial(places, vk.argmax),
    "ARGMIN": partial(places, vk.argmin),
    "SOFTMAX": partial(along_axis, vk.softmax),
    "AVERAGE_POOL_2D": partial(pool, vk.average_pool2d),
    "MAX_POOL_2D": partial(pool, vk.max_pool2d),
    "RESIZE_BILINEAR": partial(resize, "bilinear"),
    "RESIZE_NEAREST_NEIGHBOR": partial(resize, "nearest"),
}
EXACT = {"REDUCE_MAX", "REDUCE_MIN", "RESIZE_NEAREST_NEIGHBOR"}


@pytest.mark.parametrize("op", ADAPTERS)
def test_nnapi(driver, public_data, op):
    nnapi.run_all(public_data, op, ADAPTERS[op], exact=op in EXACT)
