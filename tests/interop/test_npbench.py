"""NPBench's NumPy kernels, unchanged, give NumPy's digits and dtypes."""

import copy
import json
import tomllib
import types
from pathlib import Path

import numpy as np
import pytest

import vkops as vk

SIZES = tomllib.loads(Path(__file__).with_name("npbench_sizes.toml").read_text())
# These need complex numbers or a decomposition, and must say so.
REFUSED = {
    "cholesky2",
    "contour_integral",
    "mandelbrot1",
    "mandelbrot2",
    "scattering_self_energies",
    "stockham_fft",
}
ERRORS = {"float64": 1e-10, "float32": 1e-4}  # relative, in the 2-norm


def function_of(path, name, namespace):
    module = types.ModuleType(path.stem)
    exec(compile(path.read_text(), str(path), "exec"), vars(module))
    module.np = namespace
    return getattr(module, name)


def arguments(info, folder, sizes):
    data = info["parameters"]["S"] | sizes
    if setup := info.get("init"):
        np.random.seed(0)
        make = function_of(folder / f"{info['module_name']}.py", setup["func_name"], np)
        made, names = make(*(data[name] for name in setup["input_args"])), setup["output_args"]
        data |= zip(names, made if len(names) > 1 else [made], strict=False)
    return [data[name] for name in info["input_args"]]


@np.errstate(all="ignore")
def outcome(kernel, given, convert):
    """What it returns, and then its array arguments, which it may have changed."""
    is_array = [isinstance(each, np.ndarray) for each in given]
    own = [convert(x) if yes else x for x, yes in zip(copy.deepcopy(given), is_array, strict=True)]
    result = kernel(*own)
    results = () if result is None else result if isinstance(result, tuple) else (result,)
    return [*map(np.asarray, (*results, *(x for x, yes in zip(own, is_array, strict=True) if yes)))]


@pytest.mark.slow
@pytest.mark.parametrize("namespace", [vk, np], ids=["vkops", "numpy"])
@pytest.mark.parametrize("name", SIZES)
def test_kernel(lavapipe, public_data, name, namespace):
    root = public_data / "conformance" / "npbench"
    info = json.loads((root / "bench_info" / f"{name}.json").read_text())["benchmark"]
    folder = root / "npbench" / "benchmarks" / info["relative_path"]
    source, given = folder / f"{info['module_name']}_numpy.py", arguments(info, folder, SIZES[name])
    try:
        found = outcome(function_of(source, info["func_name"], namespace), given, vk.asarray)
    except (TypeError, AttributeError):
        if name in REFUSED:
            return
        raise
    expected = outcome(function_of(source, info["func_name"], np), given, np.asarray)
    assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in expected]
    for ours, theirs in zip(found, expected, strict=True):
        is_rounded = np.isfinite(theirs) & (theirs.dtype.name in ERRORS)
        np.testing.assert_array_equal(ours[~is_rounded], theirs[~is_rounded])
        if is_rounded.any():
            error = np.linalg.norm(ours[is_rounded] - theirs[is_rounded])
            assert error <= ERRORS[theirs.dtype.name] * np.linalg.norm(theirs[is_rounded])
