"""Activations."""

import math
from collections.abc import Callable

import vkops as vk
from vkops._model.operators import Visit
from vkops._tensor import Tensor
from vkops.onnx._ops.table import axis_of, chosen, lined_up, opset, row, widened


@row("LeakyRelu")
def leaky_relu(visit: Visit, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return vk.prelu(x, alpha)


@row("PRelu")
def prelu(visit: Visit, x: Tensor, slope: Tensor) -> Tensor:
    return vk.where(x < 0, x * slope, x)


@row("ThresholdedRelu")
def thresholded_relu(visit: Visit, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return vk.where(x > alpha, x, 0)


@row("Elu")
def elu(visit: Visit, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return vk.where(x < 0, (vk.expm1(widened(x)) * alpha).astype(x.dtype), x)


@row("Selu")
def selu(visit: Visit, x: Tensor, *, alpha: float, gamma: float) -> Tensor:
    return (elu(visit, widened(x), alpha=alpha) * gamma).astype(x.dtype)


@row("HardSigmoid")
def hard_sigmoid(visit: Visit, x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return vk.clip(widened(x) * alpha + beta, 0, 1).astype(x.dtype)


@row("Softplus")
def softplus(visit: Visit, x: Tensor) -> Tensor:
    return vk.logaddexp(x, 0)


@row("Softsign")
def softsign(visit: Visit, x: Tensor) -> Tensor:
    return x / (abs(x) + 1)


@row("Gelu")
def gelu(visit: Visit, x: Tensor, *, approximate: str) -> Tensor:
    return vk.gelu(x, chosen("approximate", approximate, {"none": False, "tanh": True}))


def _hardmax(x: Tensor, axis: int) -> Tensor:
    places = lined_up(vk.arange(x.shape[axis]), axis, x.ndim)
    return vk.equal(vk.argmax(x, axis, keepdims=True), places).astype(x.dtype)


@row("Softmax", "LogSoftmax", "Hardmax")
def softmax(visit: Visit, x: Tensor, *, axis: int) -> Tensor:
    functions: dict[str, Callable[[Tensor, int], Tensor]] = {
        "Softmax": vk.softmax,
        "LogSoftmax": vk.log_softmax,
        "Hardmax": _hardmax,
    }
    function, axis = functions[visit.node.op], axis_of(axis, x.ndim)
    if opset(visit) >= 13:
        return function(x, axis)
    # These ran over all the axes from `axis` on.
    return function(x.reshape(*x.shape[:axis], math.prod(x.shape[axis:])), axis).reshape(x.shape)
