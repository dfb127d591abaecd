"""LU, Cholesky, QR and the iterative decompositions, under LAPACK's tests."""

import functools

import lapack_checks as lapack
import numpy as np
import pytest
from costs import counted
from harness import guarded

import vkops as vk
from vkops.testing import assert_matches

cases = pytest.mark.parametrize
SQUARE = {
    "solve": functools.partial(lapack.hard, is_regular=True),
    "cholesky": functools.partial(lapack.hard, is_hermitian=True, is_regular=True),
    "qr": lapack.hard,
    "eigh": functools.partial(lapack.hard, is_hermitian=True),
    "svd": lapack.hard,
    "eig": lambda side, _, dtype: lapack.hard_for_eig(side, dtype),
}
# One invocation has a matrix of 3, a team one of 11, and 50 takes blocks.
SIDES = [3, 11, pytest.param(50, marks=pytest.mark.slow)]


def assert_passes(check, matrices):
    ratios = lapack.worst_ratios(check, matrices)
    assert {name: each for name, each in ratios.items() if not each < lapack.THRESHOLD} == {}


@cases("side", SIDES)
@cases("dtype", lapack.DTYPES)
@cases("name", SQUARE)
def test_hard_matrices(lavapipe, name, dtype, side):
    with guarded(lavapipe):
        assert_passes(getattr(lapack, name), SQUARE[name](side, side, dtype))


@cases("side", [1, 2, 32, pytest.param(33, marks=pytest.mark.slow)])
@cases("name", SQUARE)
def test_each_device_and_its_teams(planned, name, side):
    with guarded(planned):
        assert_passes(getattr(lapack, name), SQUARE[name](side, side, "float32"))


@pytest.mark.slow
@cases("name", SQUARE)
def test_emulated_doubles(lavapipe, name):
    with lavapipe._without("all"):
        assert_passes(getattr(lapack, name), SQUARE[name](5, 5, "float64"))


@cases("shape", [(7, 3), (3, 7), (45, 36), (1300, 5)])
@cases("dtype", ["float64", "complex64"])
def test_other_shapes(lavapipe, shape, dtype):
    checks = [lapack.qr, lapack.svd]
    if shape[0] < 100:
        checks += [lambda a: lapack.qr(a, "complete"), lambda a: lapack.svd(a, True)]
    for check in checks:
        assert_passes(check, lapack.hard(*shape, dtype))


@pytest.mark.slow
@cases(("name", "side"), [("solve", 300), ("cholesky", 300), ("qr", 150), ("eig", 130)])
def test_many_blocks(lavapipe, name, side):
    assert_passes(getattr(lapack, name), SQUARE[name](side, side, "float64"))


EMPTY = [
    (name, shape)
    for names, shapes in [
        ("cholesky det slogdet inv eig eigh eigvals eigvalsh", [(0, 0), (2, 0, 0), (0, 40, 40)]),
        ("qr svd svdvals pinv", [(0, 0), (3, 0), (0, 3), (0, 3, 2), (2, 40, 0)]),
    ]
    for name in names.split()
    for shape in shapes
]


@cases(("name", "shape"), EMPTY)
def test_empty_matrices(lavapipe, name, shape):
    a = np.zeros(shape, np.float32)
    assert_matches(getattr(vk.linalg, name)(a), getattr(np.linalg, name)(a))


@cases("side", [2, 9, 70])
def test_an_unfit_matrix_raises_at_the_call(lavapipe, side):
    a = np.stack([np.eye(side)] * 3)
    a[1, -1, -1] = 0
    for call in vk.linalg.inv, vk.linalg.cholesky, lambda a: vk.linalg.solve(a, a):
        with pytest.raises(np.linalg.LinAlgError, match=r"Singular|not positive definite"):
            call(a)
    assert vk.linalg.det(a).tolist() == [1, 0, 1]
    assert [each.tolist() for each in vk.linalg.slogdet(a)] == [[1, 0, 1], [0, -np.inf, 0]]
    assert vk.linalg.matrix_rank(a).tolist() == [side, side - 1, side]
    assert vk.linalg.cond(a, 1).tolist() == vk.linalg.cond(a).tolist() == [1, np.inf, 1]


def test_a_compiled_function_raises_by_the_next_wait(lavapipe):
    inverse = vk.compile(vk.linalg.inv)
    assert inverse(vk.eye(2)).tolist() == [[1, 0], [0, 1]]
    with pytest.raises(vk.linalg.LinAlgError, match="inv: Singular"):
        inverse(vk.ones((2, 2))).numpy()


@cases("value", [np.nan, np.inf])
@cases("side", [3, 9, 40])
def test_nan_never_hangs(lavapipe, side, value):
    a = np.eye(side) + 1
    a[side - 1, 0] = value
    for name in "eig", "eigvals", "eigh", "svd", "pinv":
        with pytest.raises(vk.linalg.LinAlgError, match="did not converge"):
            getattr(vk.linalg, name)(a)
    assert not vk.isfinite(vk.linalg.qr(a).R).all()
    assert not vk.isfinite(vk.linalg.det(a))


@cases("side", [3, 20])
@cases("name", ["inv", "cholesky", "qr", "eigh", "svd"])
def test_a_batch_of_small_matrices_takes_one_dispatch(lavapipe, name, side):
    a = vk.asarray(np.eye(side) + np.ones((500, side, side)), "float32")
    getattr(vk.linalg, name)(a)
    with counted() as costs:
        getattr(vk.linalg, name)(a)
    assert costs.dispatches == 1


def test_a_large_system_waits_once(lavapipe, monkeypatch):
    a, waits = vk.eye(200) + 1, []
    with monkeypatch.context() as patch:
        patch.setattr(vk.Device, "synchronize", lambda device: waits.append(device))
        patch.setattr(lavapipe._backend, "download", lambda *given: waits.append(given))
        vk.linalg.solve(a, a[0])
    assert len(waits) == 1


@cases("side", [4, pytest.param(34, marks=pytest.mark.slow)])
@cases("name", ["inv", "det", "cholesky", "qr", "eigh", "svd", "pinv", "eig"])
def test_compiled_equals_eager(lavapipe, name, side):
    noise = lapack.normal((2, side, side), dtype := "complex64" if name == "eig" else "float32")
    a, function = vk.asarray(noise @ lapack.adjoint(noise), dtype), getattr(vk.linalg, name)
    assert_matches(vk.compile(function)(a), function(a), bitwise=True)


def test_what_depends_on_values_is_refused_in_a_trace(lavapipe):
    with pytest.raises(vk.ArgumentError, match="convert the matrix to a complex dtype"):
        vk.compile(vk.linalg.eigvals)(vk.eye(2))
    with pytest.raises(vk.LimitError, match="use eigh"):
        vk.linalg.eig(vk.eye(1025))


def test_broadcast_systems_and_views(lavapipe):
    for side in 5, 40:
        a, b = lapack.normal((side, side), "float64"), lapack.normal((2, 3, side, 4), "float64")
        found = vk.linalg.solve(vk.asarray(a).T[::-1], vk.asarray(b)[..., ::2])
        assert_matches(found, np.linalg.solve(a.T[::-1], b[..., ::2]), atol=1e-10)
