"""SVDF: filters over features, and then over the last few steps' results."""

import numpy as np

import vkops as vk
from vkops._dtypes import INT8, INT32, is_float
from vkops._errors import ShapeError
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call
from vkops.tflite._builtins.recurrent import layers
from vkops.tflite._builtins.recurrent.fixed_point import (
    integer_dense,
    rescaled,
    saturated,
    scale_of,
    zero_point_of,
)

_STATE = 4


def svdf(call: Call, *given: Tensor | None) -> Tensor:
    x, by_feature, by_time, bias, state, *_ = layers.present(given, 5, (0, 1, 2, _STATE))
    rank = call.option("Rank")
    if {x.ndim, by_feature.ndim, by_time.ndim} != {2} or rank < 1 or len(by_time) % rank:
        raise ShapeError(f"weights of shape {by_time.shape} do not suit {x.shape} at rank {rank}")
    filters, memory = by_time.shape
    past = layers.part(state, len(x), by_time.size).reshape(len(x), filters, memory)[..., 1:]

    def filtered(newest: Tensor, weights: Tensor) -> Tensor:
        window = vk.concatenate([past, newest[..., None]], -1)
        layers.keep(call, _STATE, window)
        terms = window.astype(weights.dtype) * weights
        sums = vk.sum(terms.reshape(len(x), filters // rank, rank * memory), -1)
        return sums if bias is None else sums + bias.stored

    if is_float(x.dtype):
        newest = layers.dense(call, [by_feature])(x)
        return layers.activated(call, filtered(newest, layers.real(by_time)))
    with np.errstate(all="ignore"):
        inward = scale_of(x) * scale_of(by_feature) / scale_of(state)
        outward = scale_of(state) * scale_of(by_time) / scale_of(call)
    features = rescaled(integer_dense([by_feature], None, zero_point_of(x))(x.stored), inward)
    sums = filtered(saturated(features, state.dtype), by_time.stored.astype(INT32))
    return saturated(rescaled(sums, outward) + zero_point_of(call), INT8)  # with no activation
