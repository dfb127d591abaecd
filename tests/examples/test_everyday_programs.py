"""Programs as a user of NumPy writes them. Each runs unchanged with `np` as either module."""

import math
import runpy
import sys
from pathlib import Path

import numpy
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image

import vkops

EXAMPLES = Path(__file__).parents[2] / "examples"


def heat(np, n=48, steps=30):
    x = np.linspace(-1, 1, n)
    xx, yy = np.meshgrid(x, x)
    u = np.zeros((n, n))
    u[np.hypot(xx, yy) < 0.4] = 100.0
    u[0, :] = 20
    changes = np.empty(steps)
    for step in range(steps):
        old = u.copy()
        u[1:-1, 1:-1] += 0.2 * (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
        u[:, 0], u[:, -1] = u[:, 1], u[:, -2]
        u[n // 2, n // 2] = max(u[n // 2, n // 2], 99.5)
        changes[step] = np.linalg.norm(u - old)
        if np.abs(u - old).max() < 1e-3:
            break
    periodic = sum(np.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1)) / 4
    down, across = np.gradient(u, 2 / (n - 1))
    hottest = np.unravel_index(np.argmax(u[5:] + xx[5:] + yy[5:] / 2), (n - 5, n))
    return u, changes, periodic, np.hypot(down, across), np.array(hottest)


def option_prices(np, paths=40_000, steps=16):
    spot, strike, rate, volatility, years = 100, 105, 0.05, 0.2, 1.0
    dt = years / steps
    z = np.random.default_rng(42).standard_normal((paths // 2, steps))
    z = np.vstack([z, -z])
    returns = (rate - 0.5 * volatility**2) * dt + volatility * np.sqrt(dt) * z
    prices = spot * np.exp(np.hstack([np.zeros((paths, 1)), np.cumsum(returns, axis=1)]))
    european = np.exp(-rate * years) * np.maximum(prices[:, -1] - strike, 0)
    barrier = european.copy()
    barrier[np.any(prices > 140, axis=1)] = 0
    asian = np.exp(-rate * years) * np.clip(prices[:, 1:].mean(axis=1) - strike, 0, None)
    error = european.std(ddof=1) / np.sqrt(paths)
    worst = np.percentile(prices[:, -1], 5)
    shortfall = prices[prices[:, -1] <= worst, -1].mean()
    control = np.corrcoef(european, prices[:, -1])[0, 1]
    found = european.mean(), barrier.mean(), asian.mean(), error, worst, shortfall, control
    return [float(f"{each:.4f}") for each in found]


def calibration(np, batches):
    low, high = np.inf, -np.inf
    for batch in batches:
        low, high = min(low, batch.min()), max(high, batch.max())
    values = np.concatenate([batch.ravel() for batch in batches])
    counts, edges = np.histogram(np.abs(values), bins=256, range=(0, max(-low, high)))
    share = np.cumsum(counts) / counts.sum()
    threshold = edges[np.searchsorted(share, 0.999) + 1]

    candidates = np.linspace(0.5, 1.5, 11) * threshold
    errors = []
    for limit in candidates:
        scale = limit / 127
        stored = np.clip(np.round(values / scale), -127, 127).astype(np.int8)
        errors.append(np.mean((stored * scale - values) ** 2))
    best = candidates[np.argmin(errors)]

    per_channel = np.abs(np.vstack(batches)).max(axis=0) / np.iinfo(np.int8).max
    per_channel[per_channel == 0] = 1.0
    decibels = 10 * np.log10(np.var(values) / np.min(errors))
    return threshold, best, per_channel, decibels, np.quantile(values, [0.01, 0.99])


def assert_close(actual, expected, rtol):
    for ours, theirs in zip(actual, expected, strict=True):
        assert type(ours) is vkops.Tensor
        numpy.testing.assert_allclose(ours.numpy(), theirs, rtol, atol=rtol)


def test_a_heat_stencil(lavapipe):
    assert_close(heat(vkops), heat(numpy), 1e-3)


def test_monte_carlo_pricing(lavapipe):
    ours = option_prices(vkops)
    assert ours == pytest.approx(option_prices(numpy), rel=0.04)  # the streams differ
    above, below = (1 + math.erf(d / math.sqrt(2)) for d in (0.10605, -0.09395))
    black_scholes = 50 * above - 52.5 * math.exp(-0.05) * below
    assert abs(ours[0] - black_scholes) < 3 * ours[3]


def test_quantization_calibration(lavapipe):
    batches = numpy.random.default_rng(0).laplace(size=(4, 500, 8)).astype("float32")
    batches[..., 3] = 0
    ours = calibration(vkops, [vkops.asarray(batch) for batch in batches])
    assert_close(ours, calibration(numpy, list(batches)), 1e-3)


def test_numpys_other_spellings(lavapipe):
    def program(np):
        x = np.ascontiguousarray(np.ones((3, 3)))
        with np.errstate(divide="ignore"):
            x[np.s_[:1]] /= 0
        x[np.triu_indices(np.shape(x)[0], 1)] = np.size(x) + np.ndim(x)
        np.nan_to_num(x, copy=False, posinf=7.4)
        assert isinstance(x, np.ndarray)
        return np.around(x), np.amax(x), np.amin(x)

    assert_close(program(vkops), program(numpy), 0)


def test_a_function_that_only_numpy_has_names_the_hint():
    with pytest.raises(AttributeError, match=r"call numpy.poly on tensor.numpy\(\)"):
        _ = vkops.poly


def printed_by(example, capsys, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [example, *map(str, arguments)])
    runpy.run_path(str(EXAMPLES / example), run_name="__main__")
    return capsys.readouterr().out


def test_the_camera_example(lavapipe, capsys, monkeypatch, tmp_path):
    photo, output = get_sample_data("grace_hopper.jpg", asfileobj=False), tmp_path / "out.png"
    text = printed_by("camera.py", capsys, monkeypatch, photo, "--output", output)
    assert any(f"at most {most} of 255" in text for most in (0, 1))
    with Image.open(photo) as scene, Image.open(output) as developed:
        assert numpy.corrcoef(numpy.ravel(scene), numpy.ravel(developed))[0, 1] > 0.9


def test_the_kmeans_example(lavapipe, capsys, monkeypatch):
    text = printed_by("kmeans.py", capsys, monkeypatch)
    assert "agree on 20000 of 20000 labels" in text
    assert float(text.split()[-1]) < 1e-3
