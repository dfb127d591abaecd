"""Times ten of NPBench's NumPy kernels, unchanged, on arrays and on tensors: eager and compiled."""

import argparse
import copy
import json
import os
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import vkops as vk
from vkops._bench.case import Timing, measure
from vkops._cli.bench import duration, figure
from vkops._cli.options import print_table
from vkops._dtypes import Array

# Their time goes to whole arrays, and not to loops over elements.
TIMED = "arc_distance atax compute fdtd_2d gemm gemver hdiff heat_3d jacobi_2d softmax".split()
_ERRORS = {"float64": 1e-10, "complex128": 1e-10, "float32": 1e-4}  # relative, in the 2-norm


@dataclass(frozen=True)
class Kernel:
    source: Path
    name: str
    arguments: Sequence[Any]

    @classmethod
    def load(cls, public_data: Path, name: str, preset: str, sizes: Mapping[str, Any]) -> "Kernel":
        """`sizes` replace the preset's."""
        root = public_data / "conformance" / "npbench"
        info = json.loads((root / "bench_info" / f"{name}.json").read_bytes())["benchmark"]
        stem = root / "npbench" / "benchmarks" / info["relative_path"] / info["module_name"]
        data = info["parameters"][preset] | sizes
        if setup := info.get("init"):
            np.random.seed(0)
            make = _function(Path(f"{stem}.py"), setup["func_name"], np)
            made, names = make(*(data[each] for each in setup["input_args"])), setup["output_args"]
            data |= zip(names, made if len(names) > 1 else [made], strict=False)
        arguments = [data[each] for each in info["input_args"]]
        return cls(Path(f"{stem}_numpy.py"), info["func_name"], arguments)

    def function(self, namespace: types.ModuleType) -> Any:
        """With `namespace` for its `np`."""
        return _function(self.source, self.name, namespace)

    def placed(self, convert: Callable[[Array], Any]) -> list[Any]:
        own = copy.deepcopy(self.arguments)
        return [convert(x) if isinstance(x, np.ndarray) else x for x in own]

    @np.errstate(all="ignore")
    def outcome(self, function: Callable[..., Any], convert: Callable[[Array], Any]) -> list[Array]:
        """What it returns, and then its array arguments, which it may have changed."""
        result = function(*(own := self.placed(convert)))
        results = () if result is None else result if isinstance(result, tuple) else (result,)
        changed = (x for x in own if isinstance(x, np.ndarray | vk.Tensor))
        return [*map(np.asarray, (*results, *changed))]

    def check(self, function: Callable[..., Any]) -> None:
        """Assert that on tensors it gives NumPy's digits and dtypes."""
        found = self.outcome(function, vk.asarray)
        expected = self.outcome(self.function(np), np.asarray)
        assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in expected]
        for ours, theirs in zip(found, expected, strict=True):
            is_rounded = np.isfinite(theirs) & (theirs.dtype.name in _ERRORS)
            np.testing.assert_array_equal(ours[~is_rounded], theirs[~is_rounded])
            if is_rounded.any():
                error = np.linalg.norm(ours[is_rounded] - theirs[is_rounded])
                assert error <= _ERRORS[theirs.dtype.name] * np.linalg.norm(theirs[is_rounded])


def _function(path: Path, name: str, namespace: types.ModuleType) -> Any:
    module = types.ModuleType(path.stem)
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    vars(module)["np"] = namespace
    return getattr(module, name)


@np.errstate(all="ignore")  # one that updates its arguments may overflow as it is repeated
def timings(kernel: Kernel, budget: float) -> dict[str, Timing]:
    def timed(function: Callable[..., Any], convert: Callable[[Array], Any]) -> Timing:
        own = kernel.placed(convert)
        return measure(lambda: function(*own), budget, vk.synchronize)[0]

    found = {"NumPy": timed(kernel.function(np), np.asarray)}
    for way, function in ("eager", eager := kernel.function(vk)), ("compiled", vk.compile(eager)):
        kernel.check(function)
        found[way] = timed(function, vk.asarray)
    return found


def report(public_data: Path, budget: float, preset: str = "S") -> dict[str, dict[str, float]]:
    found, table = {}, [["NPBench", "NumPy", "eager", "compiled", "NumPy over compiled"]]
    for name in TIMED:
        times = timings(Kernel.load(public_data, name, preset, {}), budget)
        found[name] = seconds = {way: each.seconds for way, each in times.items()}
        ratio = f"{figure(seconds['NumPy'] / seconds['compiled'])}x"
        table.append([name, *map(duration, seconds.values()), ratio])
        vk.default_device().empty_cache()
    print_table(table)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.npbench", description=__doc__)
    parser.add_argument("--preset", choices=["S", "M", "L"], default="S", help="NPBench's sizes")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each timing")
    arguments = parser.parse_args()
    if not (folder := os.environ.get("VKOPS_TEST_DATA")):
        parser.error("set VKOPS_TEST_DATA to the folder that has conformance/npbench")
    report(Path(folder), arguments.seconds, arguments.preset)
