"""What a new process pays once: the import, opening the device, and each op's first call."""

import json
import os
import subprocess
import sys
from time import perf_counter

import numpy as np

import vkops as vk
from vkops._bench.case import Timing
from vkops.testing import assert_matches, reference
from vkops.testing._case import Case, random_array, random_quantized
from vkops.testing._values import on_device

_IMPORT = """
import time, numpy
start = time.perf_counter()
import vkops
print(time.perf_counter() - start)
"""
NO_DISK_CACHE = {"MESA_SHADER_CACHE_DISABLE": "true", "__GL_SHADER_DISK_CACHE": "0"}
NO_DISK_CACHE["VKOPS_KERNEL_CACHE"] = os.devnull
_IMPORTS = 7
_STARTS = 3


def startup_timings(device: vk.Device) -> dict[str, Timing]:
    chosen = {"VKOPS_DEVICE": str(vk.devices().index(device))}
    _python(chosen, "-m", __name__)  # fills Python's and the driver's caches
    imports = [float(_python({}, "-c", _IMPORT)) for _ in range(_IMPORTS)]
    timings = {"import vkops, after NumPy": Timing.of(imports)}
    for label, variables in (("with", chosen), ("without", chosen | NO_DISK_CACHE)):
        starts = [json.loads(_python(variables, "-m", __name__)) for _ in range(_STARTS)]
        for name in starts[0]:
            timing = Timing.of([start[name] for start in starts])
            timings[f"{name}, {label} the disk caches"] = timing
    return timings


def _python(variables: dict[str, str], *argv: str) -> str:
    environment = os.environ | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    return subprocess.check_output([sys.executable, *argv], env=environment, text=True)


def _first_calls() -> dict[str, float]:
    start = perf_counter()
    device = vk.asarray([0]).device
    device.synchronize()
    seconds = {"open the device": perf_counter() - start}
    rng = np.random.default_rng(0)
    x, q = random_array(rng, (64, 64), "float32"), random_quantized(rng, (64, 64), "int8")
    for case in (
        Case("add", "float32", (x, x)),
        Case("add", "quantized int8", (q, q), {"out_quant": q.quant}),
        Case("pad", "float32", (x, 1)),
        Case("sum", "float32", (x,), {"axis": 1}, {"atol": 1e-3}),
        Case("matmul", "float32", (x, x), {}, {"atol": 1e-2}),
    ):
        operands = on_device(case.args, device)
        device.synchronize()
        start = perf_counter()
        result = getattr(vk, case.op)(*operands, **case.kwargs)
        device.synchronize()
        seconds[f"first {case.op} {case.kind}"] = perf_counter() - start
        expected = getattr(reference, case.op)(*case.args, **case.kwargs)
        assert_matches(result, expected, **case.tolerance)
    return seconds


if __name__ == "__main__":
    print(json.dumps(_first_calls()))
