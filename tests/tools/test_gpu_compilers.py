"""`make kernels`, and what real GPUs' drivers show of the runtime."""

import json
from dataclasses import replace

import pytest
from cli_harness import ROOT

import vkops as vk
from ci.kernels import amd_listings, drivers
from ci.kernels.__main__ import judged, overruns, spills
from ci.kernels.budget import Cost
from ci.kernels.calls import Call, planned
from ci.kernels.survey import Finding

FINE = Finding("check add int8", True, 24, 0, 1, 0.1, 0.1)
FACTS = """
import json, vkops as vk
x = vk.zeros(2**20, "float32")
(dispatch,) = vk.compile(lambda x: x + 1).explain(x)
found = vars(dispatch.statistics) | {"draws": x.device._adapter.queue_draws}
pool = x.device._backend.pool
print(json.dumps(found | {"room": pool._room() if pool._capped else None}))
"""
LOOPS = """
import json, numpy as np, vkops as vk
from ci.kernels.budget import cost_of
from ci.kernels.calls import Call
body = "y = 1u; for (uint round = 0; round < x; round++) y = y * y + round;"
kernel, size = vk.elementwise(body, inputs={"x": "uint32"}, outputs={"y": "uint32"}), 2**18
counts = [np.resize(np.uint32(n), size) for n in (10, 100, [100] * 4 + [0] * 124, 1000)]
calls = (Call("", kernel, [vk.Spec(size, "uint32")], lambda: [x]) for x in counts)
print(json.dumps([cost_of(call).per_byte for call in calls]))
"""
IDLE = """
import json, vkops as vk
from ci.kernels.everyday import Everyday
from ci.kernels.filling import filling_of
call, device = Everyday("", vk.sum, [vk.Spec(10**6, "float32")], 2), vk.default_device()
cases = [(call, {}), (call._replace(dispatches=1), {}), (call, {"work_limit": 1})]
print(json.dumps([filling_of(each, device._with(**more)).faults for each, more in cases]))
"""


def printed(chip, script):
    ran = drivers.python_on(chip, "-c", script, PYTHONPATH=str(ROOT))
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)


def test_private_memory_is_a_fault_in_a_default_kernel():
    spilling = replace(FINE, private_memory=4)
    findings = FINE, spilling, replace(spilling, by_default=False)
    assert [len([*spills("m1", [each])]) for each in findings] == [0, 1, 0]


def test_instructions_past_the_budget_or_an_allowance_are_a_fault():
    def count(per_byte, allowances):
        return len([*overruns([Cost("check add int8", per_byte, False)], allowances)])

    assert [count(n, {}) for n in (8, 8.1)] == [0, 1]
    assert [count(n, {"* add *": 9}) for n in (9, 9.1)] == [0, 1]


def test_loads_are_in_flight_until_a_wait():
    def loop(*body):
        lines = "buffer_load_b32 v9", *["s_nop"] * 9, "BB1:", *body, "s_cbranch_scc0 BB1"
        return "\n".join(line if line == "BB1:" else f"\t{line} ; 00" for line in lines)

    load, wait, multiply = "global_load_b128 v0", "s_waitcnt vmcnt({})", "v_fmac_f32_e32 v1"
    assert amd_listings.loads_in_flight(loop(*[load, wait.format(0)] * 4)) == 1
    assert amd_listings.loads_in_flight(loop(*[load] * 4, wait.format(0))) == 4
    assert amd_listings.loads_in_flight(loop(load, load, wait.format(1))) == 3
    assert amd_listings.multiply_share(loop(load, *[multiply] * 6)) == 0.75


def test_a_call_that_is_only_planned_reads_back_zeros(lavapipe):
    steps, read = planned(Call("", lambda: (vk.asarray([7]) + 1).item(), []), lavapipe)
    assert (len(steps), read) == (1, 0)


@pytest.mark.usefixtures("needs_debian")
def test_a_survey_and_a_budget_give_figures():
    (found,), (cost,) = (
        judged(part, "ampere", ["bench add uint32"]) for part in ("survey", "budget")
    )
    assert (found.private_memory, found.registers > 4) == (0, True)
    assert (0.3 < cost.per_byte < 2, cost.has_loops) == (True, False)


@pytest.mark.slow
@pytest.mark.usefixtures("needs_debian", "needs_glslang")
def test_a_loop_costs_as_much_as_its_slowest_lane_goes_round():
    few, many, one_lane, more = printed("ampere", LOOPS)
    assert many == one_lane
    assert more - many == pytest.approx(10 * (many - few))
    assert 3 <= (many - few) * 8 / 90 <= 30  # instructions a round, as 8 bytes move


@pytest.mark.usefixtures("needs_debian")
def test_a_kernel_that_leaves_a_chip_idle_is_a_fault():
    assert printed("rdna3", IDLE) == [
        [],
        ["2 dispatches, over 1"],
        ["0.0104 workgroups a core, under 1"],
    ]


@pytest.mark.usefixtures("needs_debian")
def test_on_amd_explain_has_statistics_the_queue_only_computes_and_the_heap_is_a_limit():
    found = printed("rdna3", FACTS)
    assert 10 < found["instructions"] == found["reported"]["Instructions"] < 100
    assert (found["private_memory"], found["workgroup"], found["draws"]) == (0, 256, False)
    assert 2**30 < found["room"] <= 24 * 2**30


@pytest.mark.slow
@pytest.mark.usefixtures("needs_debian", "needs_glslang")
@pytest.mark.parametrize("chip", ["ampere", "rdna3", "adreno"])
def test_a_users_addition_is_within_a_tenth_of_ours(chip):
    ran = drivers.python_on(
        chip, str(ROOT / "tests/ops/custom/instruction_counts.py"), PYTHONPATH=str(ROOT)
    )
    assert ran.returncode == 0, ran.stderr
    counts = json.loads(ran.stdout)
    assert counts
    assert {name: pair for name, pair in counts.items() if pair[0] > 1.1 * pair[1]} == {}
