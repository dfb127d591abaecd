"""NNAPI's cases for binary ops and conversions."""

import nnapi
import pytest

import vkops as vk


def binary(op):
    def adapter(case):
        divides_integers = op == "divide" and case.output.dtype == "int32"
        function = vk.floor_divide if divides_integers else getattr(vk, op)
        activation = case.attrs.get("activation")
        return function(*case.inputs, activation=activation, out_quant=case.output.quant)

    return adapter


def cast(case):
    result = vk.astype(case.inputs[0].stored, case.attrs["to"], overflow="saturate")
    return result.with_quant(case.output.quant)


ADAPTERS = {
    "ADD": binary("add"),
    "SUB": binary("subtract"),
    "MUL": binary("multiply"),
    "DIV": binary("divide"),
    "MAXIMUM": binary("maximum"),
    "MINIMUM": binary("minimum"),
    "POW": binary("power"),
    "QUANTIZE": lambda case: vk.quantize(*case.inputs, case.output.quant, case.output.dtype),
    "DEQUANTIZE": lambda case: vk.dequantize(*case.inputs, case.output.dtype),
    "CAST": cast,
}


@pytest.mark.parametrize("op", ADAPTERS)
def test_nnapi(device, public_data, op):
    nnapi.run_all(public_data, op, ADAPTERS[op])
