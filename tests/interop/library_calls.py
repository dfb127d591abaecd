"""Other libraries' functions on tensors and on arrays. As a script, it prints a verdict on each.

It runs in a process of its own, as SciPy reads SCIPY_ARRAY_API when it is imported.
"""

import json
import traceback
from unittest import mock

import array_api_extra as xpx
import einops.array_api as einops
import numpy as np
import sklearn
import xarray as xr
from scipy import integrate, optimize, special, stats
from sklearn import metrics, preprocessing
from sklearn.metrics import pairwise

import vkops as vk

DATA = np.random.default_rng(0).standard_normal((12, 6), np.float32) * 3 + 1
PRESSURES = np.random.default_rng(0).normal(1013, 5, (100_000, 1))


def labelled(x):
    return xr.DataArray(x, dims=("row", "column"), coords={"column": list("abcdef")})


def classes(column):
    xp = column.__array_namespace__()
    return xp.astype(column > 1, xp.int32)


def like(x, values):
    return x.__array_namespace__().asarray(values)


def minimum(x):
    """Its steps for the gradient are too small for float32."""
    found = optimize.minimize(lambda p: float(((like(x, p) - x[0, :2]) ** 2).sum()), [1.0, 1.0])
    return like(x, found.x)


CALLS = {
    "einops.rearrange": lambda x: einops.rearrange(x, "(a b) (c d) -> d (b a) c", a=3, c=2),
    "einops.reduce": lambda x: einops.reduce(x, "(a 2) (b 3) -> b a", "max"),
    "einops.repeat": lambda x: einops.repeat(x, "a b -> a (2 b) 3"),
    "einops.pack": lambda x: einops.pack([x, x[:, 0]], "a *")[0],
    "at.set": lambda x: xpx.at(x)[1:3, ::2].set(7, copy=True),
    "at.add by a mask": lambda x: xpx.at(x)[x > 1].add(10, copy=True),
    "at.max in place": lambda x: xpx.at(x, 0).max(1.0),
    "at.multiply in place": lambda x: xpx.at(x)[:, -1].multiply(2),
    "scipy softmax": lambda x: special.softmax(x, axis=1),
    "scipy logsumexp": lambda x: special.logsumexp(x, axis=0),
    "scipy zscore": lambda x: stats.zscore(x),
    "scipy skew": lambda x: stats.skew(x),
    "scipy trapezoid": lambda x: integrate.trapezoid(x, dx=0.5),
    "StandardScaler": lambda x: preprocessing.StandardScaler().fit_transform(x),
    "StandardScaler, far from 0": lambda x: (
        preprocessing.StandardScaler().fit(like(x, PRESSURES)).scale_
    ),
    "scipy minimize": minimum,
    "MinMaxScaler": lambda x: preprocessing.MinMaxScaler().fit_transform(x),
    "MaxAbsScaler": lambda x: preprocessing.MaxAbsScaler().fit_transform(x),
    "normalize": lambda x: preprocessing.normalize(x),
    "rbf_kernel": lambda x: pairwise.rbf_kernel(x, gamma=0.01),
    "cosine_similarity": lambda x: pairwise.cosine_similarity(x),
    "mean_squared_error": lambda x: metrics.mean_squared_error(
        x[:6], x[6:], multioutput="raw_values"
    ),
    "r2_score": lambda x: metrics.r2_score(x[:, 0], x[:, 1]),
    "accuracy_score": lambda x: metrics.accuracy_score(classes(x[:, 0]), classes(x[:, 1])),
    "xarray arithmetic": lambda x: (labelled(x) - labelled(x).mean("row")).T.data,
    "xarray selection": lambda x: labelled(x).sel(column=["e", "a"]).isel(row=slice(3)).data,
    "xarray where": lambda x: labelled(x).where(labelled(x) > 0).sum("column").data,
    "xarray concat": lambda x: xr.concat([labelled(x), labelled(x) * 2], "row").data,
}


def verdict(call):
    backend = vk.default_device()._backend
    try:
        expected, x = call(DATA.copy()), vk.asarray(DATA)
        with mock.patch.object(backend, "download", wraps=backend.download) as download:
            actual = call(x)
        # A library may read a few numbers to check them, but not the data.
        assert max((each.args[1].size for each in download.call_args_list), default=0) <= 2
        assert type(actual) is (float if type(expected) is float else vk.Tensor)
        np.testing.assert_allclose(np.asarray(actual), expected, rtol=1e-4, atol=1e-5)
    except Exception:
        return traceback.format_exc(-4)
    return "same"


if __name__ == "__main__":
    with sklearn.config_context(array_api_dispatch=True):
        print(json.dumps({name: verdict(call) for name, call in CALLS.items()}))
