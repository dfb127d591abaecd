"""Math between other elementwise ops fuses, and still gives the bits of separate ops."""

import numpy as np
import pytest
from samples import every_exponent

import vkops as vk
from vkops.testing import assert_matches

CHAINS = {
    "exp and log": lambda x: vk.log(vk.exp(x * 0.3 + 1) + 0.7) * 3 - x,
    "roots": lambda x: vk.rsqrt(vk.sqrt(abs(x) * 0.3) + 0.1) * 3 - x,
    "sine and cosine": lambda x: vk.cos(vk.sin(x * 0.3) * 7 + x) + 0.1,
    "tanh and sigmoid": lambda x: vk.sigmoid(vk.tanh(x * 0.3) * 7 - x) * x + 0.1,
    "gelu": lambda x: vk.gelu(vk.gelu(x * 0.3) - 1.1, True) + x,
    "piecewise": lambda x: vk.prelu(vk.hard_swish(x * 0.3) + x, 0.1) + vk.round(x, 1) % 0.7,
    "choice": lambda x: vk.where((x * 0.3 > 1) | vk.isnan(x), -x, vk.floor(x)),
    "table": lambda x: vk.dequantize(vk.tanh(vk.quantize(x, vk.Quant(0.05), "int8"))) + x,
}


@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_is_one_dispatch_with_the_same_bits(lavapipe, name):
    ordinary = np.random.default_rng(0).uniform(-20, 20, 20_000)
    x = vk.asarray(np.concatenate([ordinary, every_exponent()]), "float32")
    compiled = vk.compile(CHAINS[name])
    assert_matches(compiled(x), CHAINS[name](x), bitwise=True)
    assert len(compiled.explain(x)) == 1
