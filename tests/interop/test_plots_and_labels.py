"""matplotlib draws tensors as it draws arrays, and xarray reduces them alike."""

import numpy as np
import pytest
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import vkops as vk

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("lavapipe")]
DATA = np.random.default_rng(0).random((60, 4))
PLOTS = {
    "plot": lambda axes, x: axes.plot(x),
    "plot of pairs": lambda axes, x: axes.plot(x[:, 0], x[:, 1], "o"),
    "scatter": lambda axes, x: axes.scatter(x[:, 0], x[:, 1], x[:, 2] * 50, x[:, 3]),
    "bar": lambda axes, x: axes.bar(x[0].argsort(), x[1], yerr=x[2] / 9),
    "barh": lambda axes, x: axes.barh(list("abcd"), x[1]),
    "hist": lambda axes, x: axes.hist(x[:, 0], "auto"),
    "hist of columns": lambda axes, x: axes.hist(x),
    "hist2d": lambda axes, x: axes.hist2d(x[:, 0], x[:, 1]),
    "boxplot": lambda axes, x: axes.boxplot(x),
    "violinplot": lambda axes, x: axes.violinplot(x),
    "errorbar": lambda axes, x: axes.errorbar(x[0], x[1], x[2]),
    "fill_between": lambda axes, x: axes.fill_between(x[:, 0].cumsum(), x[:, 1], x[:, 2]),
    "step": lambda axes, x: axes.step(x[:, 0].cumsum(), x[:, 1]),
    "stem": lambda axes, x: axes.stem(x[0]),
    "pie": lambda axes, x: axes.pie(x[0]),
    "loglog": lambda axes, x: axes.loglog(x[:, 0], x[:, 1]),
    "imshow": lambda axes, x: axes.imshow(x, vmax=x.max()),
    "imshow in colour": lambda axes, x: axes.imshow(x.reshape(8, 10, 3)),
    "pcolormesh": lambda axes, x: axes.pcolormesh(x),
    "contourf": lambda axes, x: axes.contourf(x),
    "quiver": lambda axes, x: axes.quiver(x[:5], x[5:10]),
    "axhline": lambda axes, x: axes.axhline(x.mean()),
    "psd": lambda axes, x: axes.psd(x.ravel(), NFFT=64),
}


@pytest.mark.parametrize("name", PLOTS)
def test_the_same_pixels(name):
    def pixels(x):
        canvas = FigureCanvasAgg(figure := Figure((2, 2)))
        PLOTS[name](figure.subplots(), x)
        canvas.draw()
        return np.asarray(canvas.buffer_rgba())

    np.testing.assert_array_equal(pixels(vk.asarray(DATA)), pixels(DATA))


METHODS = "all any argmax argmin count cumprod cumsum max mean median min prod std sum var"
REDUCTIONS = {name: lambda x, name=name: getattr(x, name)("row") for name in METHODS.split()} | {
    "of everything": lambda x: x.std(ddof=1),
    "quantile": lambda x: x.quantile([0.1, 0.5], "row"),
    "idxmax": lambda x: x.idxmax("row"),
    "weighted": lambda x: x.weighted(x.fillna(1) + 1).mean("row"),
    "groupby": lambda x: x.groupby(x.row // 7).mean(),
    "coarsen": lambda x: x.coarsen(row=4).max(),
    "rolling": lambda x: x.rolling(row=3).mean(),
    "integrate": lambda x: x.integrate("row"),
    "dot": lambda x: x.dot(x, "row"),
}


@pytest.mark.parametrize("name", REDUCTIONS)
def test_xarrays_reductions(name):
    def reduced(data):
        labelled = xr.DataArray(data, dims=("row", "column"), coords={"row": np.arange(60)})
        return REDUCTIONS[name](labelled)

    holed = np.where(DATA < 0.03, np.nan, DATA)
    found, expected = reduced(vk.asarray(holed)), reduced(holed)
    assert found.dims == expected.dims
    np.testing.assert_allclose(found.to_numpy(), expected.to_numpy(), 1e-12, strict=True)
