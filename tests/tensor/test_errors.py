"""An error names its op, however it is shown and wherever it arises."""

import pytest

import vkops as vk


def test_repr_names_the_op(lavapipe):
    with pytest.raises(vk.ShapeError) as raised:
        vk.zeros(2) + vk.zeros(3)
    assert repr(raised.value) == "ShapeError('add: shapes (2,) and (3,) do not broadcast')"
    assert repr(vk.ShapeError("no op")) == "ShapeError('no op')"


def test_a_devices_limit_names_the_op_in_a_compiled_function(lavapipe):
    rows = lavapipe.limits.max_allocation_bytes // 2**18 + 1
    a, b = vk.zeros((rows, 1)), vk.zeros((1, 2**16))
    for function in (vk.matmul, vk.compile(lambda a, b: (a @ b).sum())):
        with pytest.raises(vk.LimitError, match=r"^matmul: "):
            function(a, b)
