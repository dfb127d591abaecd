"""Errors that only the device can see are raised by the next wait, and cost none."""

import threading

import numpy as np
import pytest
from costs import counted
from harness import guarded

import vkops as vk

# Each gets x of shape (4, 4), and indices that hold 7.
INDEXING = {
    "x[i]": "getitem",
    "x[1:, i]": "getitem",
    "x[i, i]": "getitem",
    "x[0, i.max()]": "getitem",
    "x.T[i]": "getitem",
    "x.take(i, 1)": "take",
    "np.take(x[0], i)": "take",
    "vk.take_along_axis(x, i[None], 1)": "take_along_axis",
    "vk.gather_nd(x, i[:2])": "gather_nd",
    "vk.embedding(x, i)": "embedding",
    "vk.embedding(x.astype('int4'), i)": "embedding",
    "x[i] = 1": "setitem",
    "x[:, i[1, ...]] = x[0] * 2": "setitem",
    "x[1:][0, i] = 1": "setitem",
    "vk.put_along_axis(x, i[None], 1, 1)": "put_along_axis",
    "vk.add.at(x, i, 1)": "add.at",
    "vk.add.at(x.view('int32'), i, 1)": "add.at",
    "vk.maximum.at(x[0], i[1:2], 1)": "maximum.at",
    "vk.zeros((4,) + (3,) * 8)[(i,) + (slice(None, None, 2),) * 8]": "getitem",
    "vk.zeros((4,) + (3,) * 8)[(i[1, ...],) + (slice(None, None, 2),) * 8] = 1": "setitem",
}
CONDITIONS = {
    "x[x == 0] = vk.ones(3)": (ValueError, "setitem: the values are not as many"),
    "x[0, i > 0] = x[1]": (ValueError, "setitem: the values are not as many"),
    "rng.choice(4, 4000, p=x[0] + 1)": (ValueError, "choice: p must sum to 1"),
    "rng.choice(4, 2, False, (i == 7) / 1)": (ValueError, "choice: cannot pick more"),
    "rng.integers(i, 5)": (ValueError, "integers: each pair of bounds"),
    "rng.normal(0, x - 1)": (ValueError, "normal: scale must not be negative"),
    "vk.percentile(x, i * 20)": (ValueError, "percentile: q must be from 0 to 100"),
    "vk.histogram(x + np.inf)": (ValueError, "histogram: the range must rise"),
    "vk.repeat(x, -i, 0, size=3)": (ValueError, "repeat: repeats must be at least 0"),
    "vk.unravel_index(i, (2, 2))": (IndexError, "unravel_index: an index is out of range"),
    "vk.insert(x, i, 1, 0)": (IndexError, "insert: index must be from -4 to 4"),
}


def function_of(text):
    rng = vk.random.default_rng(0)
    return lambda x, i: exec(text, {"vk": vk, "np": np, "rng": rng, "x": x, "i": i})


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize(("text", "op"), INDEXING.items())
def test_an_index_out_of_range(device, text, op, is_compiled):
    function = vk.compile(function_of(text)) if is_compiled else function_of(text)
    x, good, bad = vk.zeros((4, 4)), vk.asarray([0, 3, -4, 1]), vk.asarray([0, 7, -4, 1])
    function(x, good)
    vk.synchronize()
    function(x, bad)
    name = op.replace("add.at", "(add.at|add_at)")
    with pytest.raises(IndexError, match=f"^{name}: index 7 is out of range for an axis of size 4"):
        x.numpy()
    function(x, good)
    vk.synchronize()


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("text", CONDITIONS)
def test_a_value_that_numpy_refuses(device, text, is_compiled):
    function = vk.compile(function_of(text)) if is_compiled else function_of(text)
    x, (error, message) = vk.zeros((4, 4)), CONDITIONS[text]
    function(x, vk.asarray([0, 7, 0, 1]))
    with pytest.raises(error, match=f"^{message}"):
        vk.synchronize()
    assert not x.numpy().any()


@pytest.mark.parametrize("text", [*INDEXING, *CONDITIONS])
def test_no_op_waits_to_check(lavapipe, monkeypatch, text):
    x, i = vk.zeros((4, 4)), vk.asarray([0, 7, 0, 1])
    with monkeypatch.context() as patch:
        for wait in ("download", "synchronize"):
            patch.setattr(lavapipe._backend, wait, lambda *_: pytest.fail("it waited"))
        function_of(text)(x, i)
    with pytest.raises(vk.VkopsError):
        vk.synchronize()


@pytest.mark.parametrize(
    ("index", "dtype", "shown"),
    [
        (-4, "int8", "index -4"),
        (255, "uint8", "index 255"),
        (2**32 - 1, "uint32", "an index"),
        (2**32 + 1, "int64", "an index"),
        (-(2**32), "int64", "an index"),
        (2**64 - 1, "uint64", "an index"),
    ],
)
def test_nothing_is_written_out_of_range(device, index, dtype, shown):
    with guarded(device):
        whole = vk.zeros(9, "int8")
        whole[3:6][vk.asarray([1, index], dtype)] = 1
        with pytest.raises(IndexError, match=f"{shown} is out of range for an axis of size 3"):
            vk.synchronize()
    assert whole.tolist() == [0, 0, 0, 0, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("mode", ["clip", "wrap"])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64"])
def test_the_other_modes(lavapipe, mode, dtype):
    x, indices = np.arange(300, dtype=np.int32)[:: 1 + 59 * (dtype == "int32")], [-100, -1, 4, 127]
    picks = np.array(indices).astype(dtype)
    for given in (picks, vk.asarray(picks, dtype)):
        assert (
            np.take(vk.asarray(x), given, mode=mode).tolist() == x.take(picks, mode=mode).tolist()
        )


def test_the_first_fault_is_raised_once(lavapipe):
    x = vk.arange(3)
    x[vk.asarray([7])], x.take(vk.asarray([8]))
    with pytest.raises(IndexError, match=r"^getitem: index 7"):
        vk.nonzero(x)
    assert x.tolist() == [0, 1, 2]


def test_a_fault_in_constants_ends_each_call(lavapipe):
    table, bad = vk.arange(3), vk.asarray([7])
    compiled = vk.compile(lambda x: x + table[bad])
    for _ in range(2):
        with pytest.raises(IndexError, match="index 7"):
            compiled(vk.arange(1))


def test_a_check_takes_no_dispatch_of_its_own(lavapipe):
    x, rows, row = vk.zeros((8, 4)), vk.asarray([1, 2]), vk.asarray(1)
    with counted() as costs:
        x[row] = x[rows].take(row, 0)
    assert costs.dispatches == 3


def test_a_thread_hears_of_its_own_fault_whoever_waits_first(lavapipe):
    x, heard, steps = vk.arange(3), [], threading.Barrier(2)

    def work():
        result = x[vk.asarray([7], device=lavapipe)]
        steps.wait(), steps.wait()
        with pytest.raises(IndexError) as raised:
            result.numpy()
        heard.append(raised)

    (thread := threading.Thread(target=work, name="worker")).start()
    steps.wait()
    with pytest.raises(IndexError, match="in the thread 'worker'"):
        vk.synchronize()
    vk.synchronize()
    steps.wait()
    thread.join()
    assert len(heard) == 1


def test_threads_that_end_give_their_slots_back(lavapipe):
    x = vk.arange(3)
    for _ in range(100):
        (thread := threading.Thread(target=lambda: x[x].numpy())).start()
        thread.join()
    assert len(lavapipe._backend.faults._slots) <= 32
