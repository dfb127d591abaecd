"""The laws that draw until they accept, and NumPy's older functions. Seeds are fixed."""

import pickle

import numpy as np
import pytest
from harness import guarded
from scipy import stats

import vkops as vk
from vkops.random import default_rng

cases = pytest.mark.parametrize
COUNT = 200_000
LAWS = {"gamma": stats.gamma, "beta": stats.beta, "poisson": stats.poisson, "binomial": stats.binom}


def assert_follows(method, parameters, count):
    """By the counts between forty quantiles."""
    law = LAWS[method](*parameters)
    values = getattr(default_rng(1), method)(*parameters, size=count).numpy()
    assert values.dtype == getattr(np.random.default_rng(), method)(*parameters, size=1).dtype
    rough = stats.norm(*law.stats()[:1], law.std()) if law.mean() > 1e6 else law
    edges = np.unique(rough.ppf([1e-4, *np.linspace(0.025, 0.975, 39), 1 - 1e-4]))
    edges = edges[(law.cdf(edges) > 0) & (law.cdf(edges) < 1)]
    found = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
    assert stats.chisquare(found, np.diff([0, *law.cdf(edges), 1]) * count).pvalue > 1e-4


@cases(
    ("method", "parameters"),
    [
        *(("gamma", [shape]) for shape in (0.05, 0.9, 1, 7.5, 1e9)),
        *(("beta", pair) for pair in ([0.5, 0.5], [2, 30], [0.05, 3])),
        *(("poisson", [mean]) for mean in (0.1, 9.9, 10, 300, 1e12)),
        *(("binomial", pair) for pair in ([1, 0.3], [19, 0.5], [20, 0.5], [500, 0.97])),
        *(("binomial", pair) for pair in ([10**12, 3e-12], [10**12, 2e-11], [10**9, 0.4])),
    ],
)
def test_laws(lavapipe, method, parameters):
    assert_follows(method, parameters, COUNT)


@pytest.mark.slow
def test_every_device_counts_the_same(device, lavapipe):
    def counts(on):
        with on, guarded(on):
            rng = default_rng(5)
            return rng.poisson([3, 40], (99, 2)).tolist(), rng.gamma(0.5, size=99).numpy()

    (ours, sizes), (usual, usual_sizes) = counts(device), counts(lavapipe)
    assert ours == usual
    np.testing.assert_allclose(sizes, usual_sizes, 1e-13)


def test_parameters_at_their_ends(lavapipe):
    rng = default_rng(0)
    np.testing.assert_array_equal(rng.gamma([0, np.nan, 3], [1, 1, 0]), [0, np.nan, 0])
    assert rng.binomial([[0], [70]], [0, 1]).tolist() == [[0, 0], [0, 70]]
    assert set(rng.beta(1e-200, 1e-200, 99).tolist()) == {0, 1}
    assert rng.poisson(vk.ones((0, 2))).shape == (0, 2)


@cases(
    ("method", "parameters"),
    [("gamma", [-1]), ("beta", [1, 0]), ("poisson", [np.nan]), ("binomial", [3, 1.5])],
)
@cases("place", [np.asarray, vk.asarray])
def test_bad_parameters(lavapipe, method, parameters, place):
    with pytest.raises(ValueError, match=f"{method}: .* must"):
        getattr(default_rng(0), method)(*map(place, parameters)).numpy()


@cases("method", ["svd", "cholesky"])
def test_multivariate_normal(lavapipe, method):
    cov = [[4, 1.5], [1.5, 1]]
    values = default_rng(0).multivariate_normal([1, -2], cov, COUNT, method=method).numpy()
    np.testing.assert_allclose(values.mean(0), [1, -2], atol=0.025)
    np.testing.assert_allclose(np.cov(values.T), cov, atol=0.06)


def test_covariances_that_cannot_be(lavapipe):
    with pytest.warns(RuntimeWarning, match="semidefinite"):
        default_rng(0).multivariate_normal([0, 0], [[1, 2], [2, 1]])
    with pytest.raises(ValueError, match="semidefinite"):
        default_rng(0).multivariate_normal([0, 0], [[1, 2], [2, 1]], check_valid="raise")


def older_draws(source):
    drawn = source.rand(2, 3), source.randn(4), source.randint(9, size=5), source.poisson(20, 3)
    return [*drawn, source.choice(7, 2)]


def listed(tensors):
    return [each.tolist() for each in tensors]


def test_the_older_functions_share_a_state_that_can_be_seeded(lavapipe):
    vk.random.seed(3)
    first, second = listed(older_draws(vk.random)), listed(older_draws(vk.random))
    state = pickle.loads(pickle.dumps(vk.random.RandomState(3)))
    assert first == listed(older_draws(state)) != second
    assert [np.shape(each) for each in first] == [np.shape(x) for x in older_draws(np.random)]


def test_a_compiled_function_follows_the_shared_state(lavapipe, traces, monkeypatch):
    monkeypatch.setattr("vkops._ops.random_state._shared", {})
    compiled = vk.compile(lambda: older_draws(vk.random))
    assert listed(compiled()) != listed(compiled())
    for seed in 1, 2:
        vk.random.seed(seed)
        state = vk.random.RandomState(seed)
        for _ in range(2):
            assert listed(compiled()) == listed(older_draws(state))
    assert len(traces) == 1
