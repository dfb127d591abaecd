"""What vk.compile promises: arguments, results, tracing and replay."""

import collections
import pickle
import threading

import numpy as np
import pytest

import vkops as vk
from vkops._cache import BoundedCache
from vkops.testing import assert_matches

A = np.arange(12, dtype=np.float32).reshape(3, 4)
Pair = collections.namedtuple("Pair", "first second")


@vk.compile
def doubled(x):
    """Twice x."""
    return x * 2


def zigzag(x, turns=6):
    """A dispatch or two a turn, which no fusion can merge."""
    for _ in range(turns):
        x = (x + 1).T
    return x


def test_nested_arguments_and_results(device):
    def function(x, options, *, scale):
        total = x * scale + options["terms"][0]
        return {"pair": Pair(total, [x, total]), "name": options["name"], "ones": vk.asarray([1])}

    compiled = vk.compile(function)
    for offset in (0, 5):
        result = compiled(A + offset, {"terms": [vk.asarray(A)], "name": "n"}, scale=3)
        assert result["name"] == "n"
        assert result["ones"].tolist() == [1]
        total = (A + offset) * 3 + A
        assert_matches([result["pair"].first, *result["pair"].second], [total, A + offset, total])


def test_traces_once_for_each_spec_and_python_value(lavapipe, swiftshader, traces):
    compiled = vk.compile(lambda x, factor: x * factor)
    x = vk.asarray([1, 2], "int8", device=lavapipe)
    for _ in range(2):
        dtypes = [compiled(x, factor).dtype for factor in (1, 1.0, True, 0.0, -0.0)]
        compiled(x.reshape(2, 1), 1)
        assert compiled(x.to_device(swiftshader), 1).device is swiftshader
    assert dtypes == ["int8", "float64", "int8", "float64", "float64"]
    assert len(traces) == 7


def test_keeps_a_bounded_number_of_traces(lavapipe):
    compiled = vk.compile(lambda x, n: x + n)
    with pytest.warns(vk.PerformanceWarning):
        assert [compiled(A, n).numpy()[0, 0] for n in range(100)] == list(range(100))
    assert len(compiled._traces) == 64


def test_later_calls_never_overwrite_results(device):
    compiled = vk.compile(zigzag)
    results = [compiled(A + n) for n in range(50)]
    assert_matches(results, [A + n + 6 for n in range(50)])


def test_a_call_is_one_submission_of_a_reused_sequence(lavapipe):
    compiled, x, stream = vk.compile(zigzag), vk.asarray(A), lavapipe._backend.stream
    compiled(x)
    vk.synchronize()
    submissions, reused = stream.submissions, stream.replays_reused
    for _ in range(5):
        compiled(x)
        vk.synchronize()
    assert (stream.submissions - submissions, stream.replays_reused - reused) == (5, 5)


def test_a_reused_sequence_reads_new_values_at_the_old_address(driver):
    compiled = vk.compile(zigzag)
    for n in range(6):
        assert_matches(compiled(A * n), A * n + 6)


def test_drops_dead_ops_and_folds_constants(lavapipe):
    weights = vk.asarray(A)

    def function(x):
        _ = (x * 3).T
        return x + (weights * 2).T.T

    compiled = vk.compile(function)
    assert [dispatch.op for dispatch in compiled.explain(A)] == ["add"]
    assert_matches(compiled(A), A * 3)


def test_views_arguments_and_empty_tensors_as_results(driver):
    compiled = vk.compile(
        lambda x, empty: (x.reshape(4, 3), x, (x + 1).reshape(-1), (x.T + 1).T[:1] * empty)
    )
    empty = np.zeros((0, 4), np.float32)
    assert_matches(compiled(A, empty), (A.reshape(4, 3), A, A.ravel() + 1, empty))


def test_no_arguments_and_no_results(lavapipe):
    assert vk.compile(lambda: vk.add(1, 2))().item() == 3
    assert vk.compile(lambda x: None)(A) is None


def test_compiled_functions_inline_into_each_other(lavapipe):
    outer = vk.compile(lambda x: doubled(x + 1) + doubled(A))
    assert len(outer.explain(A)) == 1
    assert_matches(outer(A), A * 4 + 2)
    assert vk.validate(outer, vk.Spec((3, 4), "float32")).output == vk.Spec((3, 4), "float32")


def test_methods_names_and_pickling(lavapipe):
    class Layer:
        offset = 4

        @vk.compile
        def forward(self, x):
            return x + self.offset

    assert_matches(Layer().forward(A), A + 4)
    assert (doubled.__name__, doubled.__doc__) == ("doubled", "Twice x.")
    for compiled, expected in ((doubled, A * 2), (doubled, A * 2), (vk.compile(zigzag), A + 6)):
        assert_matches(pickle.loads(pickle.dumps(compiled))(A), expected)


@pytest.mark.parametrize("read", [vk.Tensor.numpy, vk.Tensor.item, bool, float, np.asarray])
def test_reading_while_tracing_says_so(lavapipe, read):
    with pytest.raises(vk.ArgumentError, match="tracing"):
        vk.compile(lambda x: read(x + 1))(np.float32([1]))
    assert_matches(doubled(A), A * 2)


def test_a_tensor_that_escapes_from_a_call_that_fails_is_refused(lavapipe):
    def fail(x):
        raise ValueError(x + 1)

    with pytest.raises(ValueError, match="Tensor") as raised:
        vk.compile(fail)(A)
    (kept,) = raised.value.args
    for use in (lambda: kept + 1, lambda: vk.compile(lambda x: x + kept)(A), lambda: doubled(kept)):
        with pytest.raises(vk.ArgumentError, match="from tracing"):
            use()


def test_bad_arguments(lavapipe, swiftshader):
    add = vk.compile(vk.add)
    with pytest.raises(vk.DTypeError, match="dtype object"):
        add(A, {1})
    with pytest.raises(vk.ArgumentError, match="to_device"):
        add(vk.asarray(A, device=lavapipe), vk.asarray(A, device=swiftshader))
    with pytest.raises(vk.ShapeError, match=r"^add: shapes"):
        add(A, A.T)
    with pytest.raises(vk.ArgumentError, match="needs a function"):
        vk.compile(3)


def test_profile_times_each_dispatch(driver):
    compiled = vk.compile(zigzag)
    timed = compiled.profile(np.ones((300, 200), np.float32))
    assert len(timed) == 11
    assert all(0 <= dispatch.seconds < 5 for dispatch in timed)
    assert sum(dispatch.seconds for dispatch in timed) > 0


def test_temporaries_share_memory(lavapipe):
    x = np.ones((256, 256), np.float32)
    memory = vk.compile(zigzag).memory(x, 50)
    assert memory.arena_bytes == memory.peak_live_bytes == 2 * x.nbytes


def test_pipelines_are_built_side_by_side(lavapipe, monkeypatch):
    pipelines, both = lavapipe._backend.pipelines, threading.Barrier(2, timeout=60)
    build = pipelines._build
    monkeypatch.setattr("os.sched_getaffinity", lambda process: {0, 1})
    monkeypatch.setattr(pipelines, "_built", BoundedCache(8))
    monkeypatch.setattr(pipelines, "_build", lambda *arguments: (both.wait(), build(*arguments))[1])
    assert vk.compile(lambda x: x.sum() * 2)(np.int32([1, 2])).item() == 6
