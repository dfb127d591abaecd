"""No dispatch or submission is long enough for a driver to take it for a hang."""

import numpy as np
import pytest
from validation_layer import validated
from workloads import assert_equal

import vkops as vk
from vkops._capabilities import Capabilities, Chip, Vendor
from vkops._kernels.codes import Grid
from vkops._kernels.pieces import WORK_PER_BYTE, most_work, pieces
from vkops._ops.linalg.matmul import _check_matmul
from vkops.testing._cases import families, family_cases

LAPTOP = Capabilities("integrated", chip=Chip(Vendor.INTEL))
RENOIR = Capabilities("integrated", chip=Chip(Vendor.AMD, cores=7))
RASPBERRY_PI = Capabilities("integrated", chip=Chip(Vendor.BROADCOM))


@pytest.mark.parametrize("workgroups", [1, 7, 65_535, 65_536, 100_003, 3_000_000])
@pytest.mark.parametrize("work", [1, 10**10, 10**12])
def test_pieces_cover_each_workgroup_once(workgroups, work):
    parts = list(pieces(workgroups, work, LAPTOP))
    covered = [
        np.add.outer(np.arange(y, y + rows) * Grid.ROW, np.arange(x, x + columns)).ravel()
        for (x, y), (columns, rows), _ in parts
    ]
    assert np.array_equal(np.concatenate(covered), np.arange(workgroups))
    assert all(np.add(part.base, part.grid).max() <= 65_535 for part in parts)
    assert all(part.work <= max(most_work(LAPTOP), work // workgroups) for part in parts)


def test_a_huge_product_is_divided_for_a_laptop_but_not_for_a_large_gpu():
    a = vk.Spec((4096, 4096), "float32")
    task = _check_matmul(a, a, None, None, None, None, "litert")
    counts = []
    for device in (LAPTOP, Capabilities(chip=Chip(cores=8)), Capabilities(chip=Chip(cores=132))):
        (dispatch,) = task.dispatches(device)
        assert dispatch.work == 2 * 4096**3
        counts.append(len(list(pieces(dispatch.workgroups, dispatch.work, device))))
    assert counts == [35, 12, 1]


def test_a_submission_scales_with_the_chip():
    larger = Capabilities("integrated", chip=Chip(Vendor.AMD, cores=40))
    assert most_work(LAPTOP) < most_work(RENOIR) < most_work(larger)
    assert most_work(RASPBERRY_PI) / 4e9 < 0.5 / 4  # at 4 GFLOP/s, and it resets after 0.5 s


@pytest.mark.parametrize("device", [LAPTOP, RENOIR, RASPBERRY_PI])
@pytest.mark.parametrize("side", [256, 1024])
def test_the_pieces_of_a_deep_product_each_fill_the_chip(device, side):
    depth = 20_000 if device is RASPBERRY_PI else 200_000
    a, b = vk.Spec((side, depth), "float32"), vk.Spec((depth, side), "float32")
    summing, *_ = _check_matmul(a, b, None, None, None, None, "litert").dispatches(device)
    parts = list(pieces(summing.workgroups, summing.work, device))
    assert min(np.prod(each.grid) for each in parts) >= device.cores
    assert max(each.work for each in parts) <= most_work(device)


@pytest.fixture
def slow(lavapipe):
    """A chip on which a few million operations fill a submission."""
    with lavapipe._with(kind="integrated", work_limit=2**22) as device:
        yield device


def submissions(device, work):
    device.synchronize()
    before = device._backend.stream.submissions
    result = work()
    device.synchronize()
    return result, device._backend.stream.submissions - before


def test_one_product_takes_several_submissions(slow):
    array = np.random.default_rng(0).integers(-3, 4, (256, 256)).astype(np.float32)
    x = vk.asarray(array)
    result, count = submissions(slow, lambda: x @ x)
    multiplying, adding_parts = 2 * 256**3, 2**20 * WORK_PER_BYTE  # its sums are split
    assert count == (multiplying + adding_parts) // 2**22
    assert_equal(result, array @ array)


def test_a_compiled_function_takes_several_submissions(slow):
    def layers(x, w):
        for _ in range(24):
            x = x @ w
        return x

    array, turn = np.arange(4096, dtype=np.float32).reshape(64, 64), np.eye(64, dtype=np.float32)
    compiled, x, w = vk.compile(layers), vk.asarray(array), vk.asarray(np.roll(turn, 1, 1))
    result, count = submissions(slow, lambda: compiled(x, w))
    assert count >= 24 * 2 * 64**3 // 2**22
    assert_equal(result, np.roll(array, 24, 1))


def run_a_workgroup_at_a_time():
    device = vk.default_device()._with(kind="integrated", work_limit=1)
    for family in set(families()) - {"tiles", "elementwise", "dispatches"}:
        for case in family_cases(family):
            if case.kind == "float32":
                case.check(device)
    array = np.arange(4 * 50 * 60 * 3, dtype=np.int32).reshape(4, 50, 60, 3)
    x = vk.asarray(array, device=device)
    assert_equal(
        vk.flip(x + x, 1).transpose(0, 3, 1, 2), (2 * array)[:, ::-1].transpose(0, 3, 1, 2)
    )
    assert_equal(x.sum(3), array.sum(3))


def test_every_kernel_runs_in_pieces_and_draws_no_message(lavapipe):
    assert validated(run_a_workgroup_at_a_time, device=lavapipe) == ""
