"""What a deployed program pays the host: for each new size, and to start a model.

`python -m benchmarks.deployment MODEL...` prints these alone.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import vkops as vk
from vkops._cli.bench import duration
from vkops._cli.options import print_table
from vkops._cli.run import load_model

_CALLS, _BURST = 1000, 50
_LENGTHS = range(24, 64)
_HEAD_SIZE = 64  # of a cache, where the file leaves it open
_FIRST_CALL = "import sys, benchmarks.deployment as own; own.first_call(sys.argv[1])"


def host_seconds(call: Callable[[], object]) -> float:
    """Of this thread alone, so that the time of a software driver's threads does not count."""
    vk.synchronize()
    start = time.thread_time()
    call()
    return time.thread_time() - start


def eager_times() -> Iterator[tuple[str, float]]:
    rows, x, inner = (vk.zeros(shape, "float32") for shape in ((2 * _CALLS, 8), 1024, 1022))
    vectors = [vk.zeros(100 + n, "float32") for n in range(2 * _CALLS)]
    matrix, small = vk.zeros((8, 8), "float32"), np.zeros(16, np.float32)
    cases: dict[str, Callable[[int], object]] = {
        "a repeated add": lambda k: x + x,
        "x[1:-1] = t": lambda k: x.__setitem__(slice(1, -1), inner),
        "an add of a new shape": lambda k: vectors[k] + vectors[k],
        "a sum of a new shape": lambda k: vectors[k].sum(),
        "x[k] for a new k": lambda k: rows[k],
        "x[k] = 1 for a new k": lambda k: rows.__setitem__(k, 1),
        "a new scalar": lambda k: x * (k + 0.5),
        "a small upload": lambda k: vk.asarray(small),
        "einsum": lambda k: vk.einsum("ij,jk->ik", matrix, matrix),
    }

    def burst(case: Callable[[int], object], start: int) -> None:
        for k in range(start, start + _BURST):
            case(k)

    for name, case in cases.items():
        starts = range(0, 2 * _CALLS, _BURST)
        times = [host_seconds(functools.partial(burst, case, start)) for start in starts]
        yield name, statistics.median(times[len(times) // 2 :]) / _BURST


def inputs_at(model: Any, length: int) -> dict[str, Any]:
    """So many tokens; or one, after a cache of so many. Other models get their stored shapes."""
    has_cache = any(name.startswith("past") for name in model.inputs)
    tokens = np.random.default_rng(length).integers(14, 50, (1, 1 if has_cache else length))
    known = {
        "attention_mask": np.ones((1, length + has_cache), int),
        "position_ids": np.arange(tokens.size)[None] + length * has_cache,
        "token_type_ids": np.zeros_like(tokens),
        "input_lengths": np.array([length]),
        "scales": np.array([0, 1, 0], np.float32),  # a Piper voice's, with no noise
    }
    inputs: dict[str, Any] = {}
    for name, spec in model.inputs.items():
        if name.startswith("past"):
            size = _HEAD_SIZE if spec.shape[3] == 1 else spec.shape[3]
            inputs[name] = vk.zeros((*spec.shape[:2], length, size), spec.dtype)
        elif spec.dtype == np.int64 and spec.shape == (1, 1) and name not in known:
            inputs[name] = tokens
        else:
            inputs[name] = known.get(name, np.ones(spec.shape, spec.dtype))
    return inputs


def length_times(path: Path) -> tuple[float, float] | None:
    """For a new length and for a repeated one. None if the model takes no tokens."""
    model = load_model(path)
    if not any(spec.dtype == np.int64 and spec.shape == (1, 1) for spec in model.inputs.values()):
        return None
    calls = (functools.partial(model, inputs_at(model, length)) for length in _LENGTHS)
    new, repeated = zip(*[(host_seconds(call), host_seconds(call)) for call in calls], strict=True)
    return statistics.median(new), statistics.median(repeated)


def first_call(path: str) -> None:
    """Prints the CPU seconds of loading and of the first call, and the peak memory in bytes."""
    start = time.process_time()
    model = load_model(Path(path))
    loaded = time.process_time()
    for each in model(inputs_at(model, _LENGTHS[0])):
        each.numpy()
    called = time.process_time()
    # Not getrusage's peak, which a child inherits from its parent.
    peak = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    print(json.dumps([loaded - start, called - loaded, peak]))


def starts(path: Path) -> list[list[float]]:
    """`first_call` in a process with empty caches, and in a second one."""
    with tempfile.TemporaryDirectory() as folder:
        names = "VKOPS_KERNEL_CACHE", "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH"
        own = dict.fromkeys(names, folder) | {"VKOPS_DEVICE": vk.default_device().name}
        command = [sys.executable, "-c", _FIRST_CALL, str(path)]
        return [
            json.loads(subprocess.check_output(command, env=os.environ | own)) for _ in range(2)
        ]


def report(paths: Sequence[Path]) -> dict[str, Any]:
    started = {str(path): starts(path) for path in paths}
    eager, lengths = dict(eager_times()), {str(path): length_times(path) for path in paths}
    print_table([["on the host", "time"], *([name, duration(t)] for name, t in eager.items())])
    table = [["model", "new length", "repeated", "load", "first call", "second process", "memory"]]
    for name, (first, second) in started.items():
        seconds = [*(lengths[name] or (None, None)), second[0], first[1], second[1]]
        cells = ["" if each is None else duration(each) for each in seconds]
        table.append([name, *cells, f"{second[2] / 1e6:.0f} MB"])
    print()
    print_table(table)
    return {"host": eager, "lengths": lengths, "starts": started}


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.deployment", description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    report(parser.parse_args().models)
