"""Norms. Each is worked out in float32."""

import math

import vkops as vk
from vkops._errors import ModelError
from vkops._model.operators import Visit
from vkops._ops.windows import Sweep
from vkops._tensor import Tensor
from vkops.onnx._ops.table import axis_of, chosen, lined_up, opset, row, widened
from vkops.onnx._ops.windows import unfolded


def _per_channel(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    axis = min(1, x.ndim - 1)
    return x * lined_up(widened(scale), axis, x.ndim) + lined_up(widened(bias), axis, x.ndim)


@row("BatchNormalization")
def batch_norm(
    visit: Visit,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    training_mode: int = 0,
) -> Tensor:
    if training_mode or len(visit.node.results) > 1:
        raise ModelError("it is in training mode; export the model for inference")
    gain = widened(scale) / vk.sqrt(widened(variance) + epsilon)
    return _per_channel(widened(x), gain, widened(bias) - widened(mean) * gain).astype(x.dtype)


@row("InstanceNormalization")
def instance_norm(
    visit: Visit, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float
) -> Tensor:
    normal = vk.layer_norm(x, axis=tuple(range(2, x.ndim)), epsilon=epsilon, dtype="float32")
    return _per_channel(normal, scale, bias).astype(x.dtype)


@row("GroupNormalization")
def group_norm(
    visit: Visit, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float, num_groups: int
) -> Tensor:
    grouped = x.reshape(x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups)
    normal = vk.layer_norm(grouped, epsilon=epsilon, dtype="float32")
    if opset(visit) >= 21:  # until then, scale and bias were for each group
        normal = normal.reshape(x.shape)
    return _per_channel(normal, scale, bias).reshape(x.shape).astype(x.dtype)


@row("LayerNormalization")
def layer_norm(
    visit: Visit, x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int, epsilon: float
) -> list[Tensor]:
    axes = tuple(range(axis_of(axis, x.ndim), x.ndim))
    if all(each is None or each.shape == x.shape[axis:] for each in (scale, bias)):
        result = vk.layer_norm(x, scale, bias, axis=axes, epsilon=epsilon)
    else:
        result = vk.layer_norm(x, axis=axes, epsilon=epsilon, dtype="float32") * scale
        result = (result if bias is None else result + bias).astype(x.dtype)
    if len(visit.node.results) == 1:
        return [result]
    mean = vk.mean(widened(x), axes, keepdims=True)
    variance = vk.mean(vk.square(x - mean), axes, keepdims=True)
    return [result, mean, vk.rsqrt(variance + epsilon)]


@row("RMSNormalization")
def rms_norm(visit: Visit, x: Tensor, scale: Tensor, *, axis: int, epsilon: float) -> Tensor:
    axes = tuple(range(axis_of(axis, x.ndim), x.ndim))
    if scale.shape == x.shape[axis:]:
        return vk.rms_norm(x, scale, axis=axes, epsilon=epsilon, dtype=scale.dtype)
    return (vk.rms_norm(x, axis=axes, epsilon=epsilon, dtype="float32") * scale).astype(scale.dtype)


@row("LpNormalization")
def lp_norm(visit: Visit, x: Tensor, *, axis: int, p: int) -> Tensor:
    totals = vk.sum(chosen("p", p, {1: vk.abs, 2: vk.square})(widened(x)), axis, keepdims=True)
    norms = totals if p == 1 else vk.sqrt(totals)
    return vk.where(norms == 0, 0, x / norms).astype(x.dtype)


@row("LRN")
def local_response_norm(
    visit: Visit, x: Tensor, *, size: int, alpha: float, beta: float, bias: float
) -> Tensor:
    sweep = Sweep(x.shape[1], size, 1, 1, (size - 1) // 2, size // 2)
    totals = unfolded(vk.square(widened(x)), 1, sweep).sum(2)
    return (x / (totals * (alpha / size) + bias) ** beta).astype(x.dtype)
