"""How much memory a device holds. Each test has a process of its own, so the figures are exact."""

import numpy as np
import pytest
import workloads
from isolation import LONG, isolated, resident_bytes
from workloads import assert_equal, assert_nothing_leaked

import vkops as vk
from vkops._runtime import device as device_module
from vkops._runtime.staging import CHUNK_BYTES

MIB = 2**20


@isolated
def test_many_tensors_share_few_allocations(driver):
    device = vk.default_device()
    tensors = [vk.asarray(np.full(5 + index % 90, index, np.int32)) for index in range(10_000)]
    stats, nbytes = device.memory_stats(), sum(each.nbytes for each in tensors)
    assert stats.allocations < 50  # SwiftShader allows 4,096
    assert nbytes <= stats.in_use <= stats.reserved < 16 * MIB
    survivors = tensors[::997]
    del tensors
    device.empty_cache()
    assert device.memory_stats().reserved < stats.reserved
    assert [set(each.tolist()) for each in survivors] == [{i} for i in range(0, 10_000, 997)]
    del survivors
    assert_nothing_leaked(device)


@isolated
def test_round_trips_of_4_mib_level_off(lavapipe):
    device, array = vk.default_device(), np.arange(MIB, dtype=np.int32)
    for trip in range(1000):
        assert (vk.asarray(array) + 1).numpy()[trip] == trip + 1
        if trip == 20:
            stats, resident = device.memory_stats(), resident_bytes()
    assert device.memory_stats() == stats
    assert resident_bytes() < resident + 16 * MIB


@isolated
def test_a_software_driver_needs_no_staging(lavapipe, swiftshader):
    array = np.arange(3 * CHUNK_BYTES // 4 + 1, dtype=np.int32)
    for device in (each for each in vk.devices() if each.kind == "cpu"):
        for _ in range(3):
            assert_equal(vk.asarray(array[::-1], device=device) + 1, array[::-1] + 1)
        assert device.memory_stats().staging == 0


@isolated
def test_an_upload_waits_its_turn_behind_work_that_reads_its_memory(driver):
    array = np.arange(MIB, dtype=np.int32)
    replayed = vk.compile(lambda x: workloads.zigzag(x.reshape(1024, 1024)))
    for work in (lambda x: x + 1, replayed):
        expected = work(vk.asarray(array)).numpy()
        for _ in range(20):
            result, other = work(vk.asarray(array)), vk.asarray(-array)
            assert_equal(result, expected)
            assert_equal(other, -array)


@isolated
def test_staging_is_bounded(driver):
    workloads.transfers(chunks=20)
    assert vk.default_device().memory_stats().staging == 32 * MIB


@pytest.mark.parametrize(
    "view",
    [
        lambda data: data[:CHUNK_BYTES],
        lambda data: data[: CHUNK_BYTES + 1],
        lambda data: data[::-2],
        lambda data: data.reshape(-1, 3).T,
        lambda data: data.reshape(2, -1)[:, 1:],
        lambda data: np.broadcast_to(data[:7], (CHUNK_BYTES // 3, 7)),
    ],
    ids=["one chunk", "a byte more", "reversed", "transposed", "long rows", "broadcast"],
)
@pytest.mark.parametrize("direct", [False, True])
def test_transfers_across_chunks(driver, monkeypatch, view, direct):
    staging = driver._backend.staging
    if not direct:
        types = staging._types._replace(writes_directly=False, reads_directly=False)
        monkeypatch.setattr(staging, "_types", types)
    data = np.frombuffer(bytearray(np.random.default_rng(0).bytes(3 * CHUNK_BYTES)), np.uint8)
    expected, x = view(data).copy(), vk.asarray(view(data))
    data[:] = 0
    assert_equal(x, expected)


@isolated
def test_sizes_that_never_recur_do_not_pile_up(lavapipe):
    device, x = vk.default_device(), vk.asarray(np.ones(MIB // 4, np.int32))
    for copies in range(8, 72, 2):  # 1.2 GiB in all
        vk.broadcast_to(x, (copies, x.size))
        assert device.memory_stats().reserved < 256 * MIB + 2 * 72 * MIB


@isolated
def test_the_tables_of_plans_are_bounded(lavapipe):
    device, x = vk.default_device(), vk.asarray(np.ones((1, 2, 1, 1), np.float32))
    device_module._MOST_TABLE_BYTES = MIB
    for height in range(10_000, 10_100):  # 16 MiB of tables
        vk.resize(x, (height, 1))
        assert device.memory_stats().in_use < 2 * MIB


@isolated
def test_ops_that_are_never_read_hold_memory_level(lavapipe):
    """More shapes than plans are kept, more scalars than are kept, and replays among them."""
    device, total = vk.default_device(), 1_000_000 if LONG else 120_000
    inputs = [vk.asarray(np.ones((1, size), np.int32)) for size in range(1, 201)]
    compiled, counter = vk.compile(workloads.zigzag), vk.asarray(0)
    # New scalars would otherwise touch the staging memory, page by page, for much of the run.
    large = vk.empty(16 * MIB, "uint8")
    device._backend.staging._upload_in_chunks(
        np.ones(large.size, "uint8"), large._storage.memory.region
    )
    for step in range(total // 8):
        x = inputs[step % len(inputs)]
        grown = vk.broadcast_to(x, (2 + step // 200 % 30, x.size))
        x * step + x - x + x
        compiled(inputs[step % 3])
        counter += 1
        del grown
        if step == 7000:
            reserved, resident = device.memory_stats().reserved, resident_bytes()
    assert device.memory_stats().reserved <= reserved + MIB
    assert resident_bytes() < resident + 8 * MIB
    assert counter.item() == total // 8
    print(f"{resident:,} resident bytes, then {resident_bytes():,}")
