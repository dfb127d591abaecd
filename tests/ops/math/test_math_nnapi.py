"""NNAPI's cases for unary ops, comparisons and selection."""

import nnapi
import pytest

import vkops as vk
from vkops.testing._cases.elementwise import COMPARISONS

RENAMED = {"LOGISTIC": "sigmoid", "NEG": "negative", "SELECT": "where"}
SAME_NAME = ("relu", "relu6", "tanh", "hard_swish", "prelu", "abs", "exp", "log", "sqrt", "rsqrt")


def with_out_quant(function, *extra):
    return lambda case: function(*case.inputs, *extra, out_quant=case.output.quant)


ADAPTERS = {
    **{op.upper(): with_out_quant(getattr(vk, op)) for op in (*SAME_NAME, "sin", "floor")},
    **{name: with_out_quant(getattr(vk, op)) for name, op in RENAMED.items()},
    **{op.upper(): lambda case, op=op: getattr(vk, op)(*case.inputs) for op in COMPARISONS},
    "RELU1": with_out_quant(vk.clip, -1, 1),
}


@pytest.mark.parametrize("op", ADAPTERS)
def test_nnapi(driver, public_data, op):
    nnapi.run_all(public_data, op, ADAPTERS[op])
