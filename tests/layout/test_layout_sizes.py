"""Sizes at the devices' limits."""

from dataclasses import replace

import numpy as np
import pytest
from layout_inputs import check, noise

import vkops as vk
from vkops._capabilities import Capabilities
from vkops._ops.layout.joining import _check_concatenate
from vkops.testing import assert_matches


@pytest.fixture
def narrow(lavapipe):
    """Lavapipe, claiming room for only 3 workgroups along x."""
    capabilities = lavapipe._capabilities
    limits = replace(capabilities.limits, max_workgroups=(3, 65535, 65535))
    return vk.Device(lavapipe._adapter, replace(capabilities, limits=limits))


def test_every_kernel_folds_its_grid(narrow):
    x = noise((7, 48, 52, 3), "uint8")
    check(narrow, "copy", x)
    check(narrow, "pad", x, 1)
    check(narrow, "flip", x, 2)
    check(narrow, "swapaxes", x, 1, 2)
    check(narrow, "moveaxis", x, 3, 1)
    check(narrow, "moveaxis", x.reshape(7, 3, -1), 1, 2)
    check(narrow, "take", x, np.int32([3, 1, 1, 0, 6]), 0)
    check(narrow, "concatenate", [x] * 4, 2)


def test_more_than_65535_workgroups(lavapipe):
    portable = lavapipe._without("all")  # 128 invocations of 16 bytes, so 65,536 workgroups
    row = noise((2**15,), "uint32")
    result = vk.tile(vk.asarray(row, device=portable), (2**10, 1)).numpy()
    assert result.shape == (2**10, 2**15)
    assert (result == row).all()


def test_past_the_buffer_range_ranges_are_copied_and_the_rest_is_refused(lavapipe):
    rows = lavapipe.limits.max_buffer_range // 4112 + 2
    x = np.arange(rows * 1028, dtype=np.uint32).reshape(rows, 1028)
    tensor = vk.asarray(x)
    assert_matches(vk.copy(tensor), x)
    assert_matches(tensor[-1], x[-1])
    assert vk.reshape(tensor, -1).shape == (x.size,)
    with pytest.raises(vk.LimitError, match="transpose"):
        vk.transpose(tensor)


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
