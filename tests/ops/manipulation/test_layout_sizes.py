"""Sizes at the devices' limits."""

from layout_inputs import noise

import vkops as vk
from vkops._capabilities import Capabilities
from vkops._ops.manipulation.joining import _check_concatenate
from vkops.testing import assert_matches


def test_more_than_65535_workgroups(lavapipe):
    portable = lavapipe._without("all")  # 128 invocations of 16 bytes, so 65,536 workgroups
    row = noise((2**15,), "uint32")
    result = vk.tile(vk.asarray(row, device=portable), (2**10, 1)).numpy()
    assert result.shape == (2**10, 2**15)
    assert (result == row).all()


def test_an_output_just_within_the_limits_is_planned():
    spec = vk.Spec((1,), "uint8")
    assert vk.validate(vk.pad, spec, (0, 2**31 - 2)).output.shape == (2**31 - 1,)
    assert "limit" in vk.validate(vk.pad, spec, (0, 2**31 - 1)).reason
    assert "limit" in vk.validate(vk.concatenate, [vk.Spec((2**30,), "uint8")] * 2).reason


def test_thousands_of_operands(lavapipe):
    x = noise((3000, 7), "uint8")
    assert_matches(vk.stack([vk.asarray(row) for row in x], 1), x.T)


def test_joining_visits_each_byte_a_bounded_number_of_times():
    task = _check_concatenate(*[vk.Spec((1000, 5), "uint8")] * 3000, 1)
    dispatches = task.dispatches(Capabilities())
    visited = sum(each.push["spans"] * each.push["span_vectors"][0] * 16 for each in dispatches)
    assert len(dispatches) == 1000
    assert visited < 3 * task.output.nbytes
