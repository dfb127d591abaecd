"""Android's conformance cases for the products."""

import nnapi
import pytest

import vkops as vk


def keywords(case, *names):
    renamed = {"strides": "stride", "dilations": "dilation"}
    given = {renamed.get(name, name): case.attrs[name] for name in ("activation", *names)}
    return {**given, "dtype": case.output.dtype, "out_quant": case.output.quant}


def fully_connected(case):
    x, w, bias = case.inputs
    return vk.linear(x.reshape((-1, w.shape[1])), w, bias, **keywords(case))


def batch_matmul(case):
    a, b = (
        vk.transpose(x, (*range(x.ndim - 2), -1, -2)) if case.attrs[adjoint] else x
        for x, adjoint in zip(case.inputs, ("adj_x", "adj_y"), strict=True)
    )
    return vk.matmul(a, b, out_quant=case.output.quant)


def convolution(op, attribute):
    return lambda case: op(
        *case.inputs, **keywords(case, "padding", "strides", "layout", attribute)
    )


ADAPTERS = {
    "FULLY_CONNECTED": fully_connected,
    "BATCH_MATMUL": batch_matmul,
    "CONV_2D": convolution(vk.conv2d, "dilations"),
    "GROUPED_CONV_2D": convolution(vk.conv2d, "groups"),
    "DEPTHWISE_CONV_2D": convolution(vk.depthwise_conv2d, "dilations"),
    "TRANSPOSE_CONV_2D": convolution(vk.conv2d_transpose, "output_shape"),
}


@pytest.mark.parametrize("op", ADAPTERS)
def test_conformance(driver, public_data, op):
    nnapi.run_all(public_data, op, ADAPTERS[op])
