"""`make kernels`, and what real GPUs' drivers show of the runtime."""

import json
import os
from dataclasses import replace

import pytest
from cli_harness import ROOT
from conftest import missing

from ci.kernels import drivers
from ci.kernels.__main__ import faults, surveyed
from ci.kernels.survey import Finding

FINE = Finding("check add int8", True, 24, 0, 7.9, 1, 0.1, 0.1)
FACTS = """
import json, vkops as vk
x = vk.zeros(2**20)
(dispatch,) = vk.compile(lambda x: x + 1).explain(x)
found = vars(dispatch.statistics) | {"draws": x.device._adapter.queue_draws}
pool = x.device._backend.pool
print(json.dumps(found | {"room": pool._room() if pool._capped else None}))
"""


@pytest.fixture(scope="module")
def compilers():
    if not os.environ.get("VKOPS_TEST_GPU_COMPILERS"):
        missing("Mesa's GPU drivers")


def test_faults_are_private_memory_and_instructions_past_the_budget():
    def count(chip="ampere", allowances=(), **changes):
        return len(list(faults(chip, [replace(FINE, **changes)], dict(allowances))))

    assert (count(), count(per_byte=8.1), count("m1", per_byte=8.1)) == (0, 1, 0)
    assert (count("m1", private_memory=4), count(private_memory=4, by_default=False)) == (1, 0)
    assert [count(per_byte=n, allowances={"* add *": 9}) for n in (9, 9.1)] == [0, 1]


@pytest.mark.usefixtures("compilers")
def test_a_survey_gives_figures():
    (found,) = surveyed(["bench add uint32"], "ampere")
    assert (found.private_memory, 0.3 < found.per_byte < 2, found.registers > 4) == (0, True, True)


@pytest.mark.usefixtures("compilers")
def test_on_amd_explain_has_statistics_the_queue_only_computes_and_the_heap_is_a_limit():
    ran = drivers.python_on("rdna3", "-c", FACTS)
    assert ran.returncode == 0, ran.stderr
    found = json.loads(ran.stdout)
    assert 10 < found["instructions"] == found["reported"]["Instructions"] < 100
    assert (found["private_memory"], found["workgroup"], found["draws"]) == (0, 256, False)
    assert 2**30 < found["room"] <= 24 * 2**30


@pytest.mark.slow
@pytest.mark.usefixtures("compilers", "needs_glslang")
@pytest.mark.parametrize("chip", ["ampere", "rdna3", "adreno"])
def test_a_users_addition_is_within_a_tenth_of_ours(chip):
    ran = drivers.python_on(
        chip, str(ROOT / "tests/custom/instruction_counts.py"), PYTHONPATH=str(ROOT)
    )
    assert ran.returncode == 0, ran.stderr
    counts = json.loads(ran.stdout)
    assert counts
    assert {name: pair for name, pair in counts.items() if pair[0] > 1.1 * pair[1]} == {}
