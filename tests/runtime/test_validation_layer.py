"""Software drivers hide missing barriers and misuse of Vulkan. The validation layer does not."""

from pathlib import Path

import pytest
import random_assignments
import random_program
import workloads
from isolation import LONG
from validation_layer import layer_variables, validated

import vkops as vk
from ci.kernels import drivers
from vkops.testing._cases import families, family_cases


def sampled_cases(family):
    """Every op, and every kind of value. Each pipeline is slow to build, so not every pair."""
    ops, kinds = set(), set()
    cases = family_cases(family)
    for case in cases[::-7] + cases:  # the stride mixes the kinds among the ops
        if LONG or case.op not in ops or case.kind not in kinds:
            ops.add(case.op)
            kinds.add(case.kind)
            yield case


def run_family(family):
    device = vk.default_device()
    portable = device._without("all")
    for case in sampled_cases(family):
        case.check(device)
        case.check(portable)


def run_workloads(names, omit_barriers=False):
    vk.default_device()._backend.stream.omit_barriers = omit_barriers
    for name in names:
        getattr(workloads, name)()


def run_family_without_barriers(family):
    vk.default_device()._backend.stream.omit_barriers = True
    next(sampled_cases(family)).check(vk.default_device())


@pytest.mark.slow
@pytest.mark.parametrize("family", families())
def test_ops_draw_no_message(lavapipe, family):
    assert validated(run_family, device=lavapipe, family=family) == ""


def test_chains_transfers_and_replays_draw_no_message(driver):
    names = ["chain", "direct_transfers", "transfers", "replays", "profile"]
    assert validated(run_workloads, device=driver, names=names) == ""


@pytest.mark.usefixtures("needs_debian")
def test_an_adreno_opens_and_moves_data_with_no_message(tmp_path):
    variables = layer_variables()
    # That Python searches only Debian's folder for libraries, so the manifest must give a path.
    (manifest,) = Path(variables["VK_LAYER_PATH"]).glob("*.json")
    library = f"{manifest.parents[3]}/lib/libVkLayer"
    (tmp_path / manifest.name).write_text(manifest.read_text().replace("libVkLayer", library))
    variables |= {"VK_LAYER_PATH": str(tmp_path), "VK_LOADER_DEBUG": "layer"}
    ran = drivers.python_on("adreno", "-c", "import vkops; vkops.asarray([1]).numpy()", **variables)
    assert ran.returncode == 0, ran.stderr
    assert 'Inserted device layer "VK_LAYER_KHRONOS_validation"' in ran.stderr
    assert "VUID" not in ran.stdout + ran.stderr


def test_a_random_program_draws_no_message(lavapipe):
    length = 30_000 if LONG else 1500
    assert validated(random_program.run, device=lavapipe, seed=1, length=length) == ""


@pytest.mark.slow
def test_random_assignments_match_numpy_and_draw_no_message(lavapipe):
    length = 30_000 if LONG else 1500
    assert validated(random_assignments.run, device=lavapipe, seed=1, length=length) == ""


@pytest.mark.parametrize("name", ["chain", "transfers", "replays"])
def test_the_layer_notices_missing_barriers(lavapipe, name):
    messages = validated(run_workloads, device=lavapipe, names=[name], omit_barriers=True)
    assert "SYNC-HAZARD-READ-AFTER-WRITE" in messages
    assert name == "transfers" or "vkCmdDispatch" in messages


def test_the_run_of_ops_fails_without_barriers(lavapipe):
    assert "SYNC-HAZARD" in validated(run_family_without_barriers, device=lavapipe, family="layout")
