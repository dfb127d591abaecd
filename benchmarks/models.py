"""Times models beside LiteRT or ONNX Runtime: their CPU kernels, and their GPU back ends."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path

import numpy as np

import vkops as vk
from benchmarks.comparison import PeerResult, Row
from benchmarks.model_process import Found, inputs_of, is_onnx, on_litert
from benchmarks.onnx_peer import WEBGPU_FOLDER, on_provider
from benchmarks.startup import NO_DISK_CACHE
from vkops._bench.case import Timing
from vkops._bench.runner import Measurement, Runner
from vkops._dtypes import Array, is_float
from vkops.testing import assert_matches

_TFLITE_PEERS = ("LiteRT", "LiteRT GPU")
_ONNX_PEERS = ("ONNX Runtime", "ONNX Runtime WebGPU")
PEERS = (*_TFLITE_PEERS, *_ONNX_PEERS)
_FLOAT_SLACK = 1e-4  # of an output's range
_PEER_SLACK = 0.05  # likewise, on average: the GPU back end runs even int8 models in floats


def compare_model(runner: Runner, peers: Collection[str], path: Path) -> list[Row]:
    """A row for later calls and one for the first. The format's own runtime checks them."""
    if is_onnx(path):
        expected, rivals = on_provider("CPU", path, inputs_of(path))(), _ONNX_PEERS
    else:
        expected, rivals = on_litert(path, inputs_of(path), "BUILTIN_REF")(), _TFLITE_PEERS
    try:
        ours = _timed("vkops", runner, path)
        for output, wanted in zip(ours.outputs, expected, strict=True):
            slack = _FLOAT_SLACK * np.ptp(wanted) if is_float(wanted.dtype) else 0
            assert_matches(output, wanted.astype(output.dtype), atol=slack)
    except (AssertionError, RuntimeError) as error:
        return [Row(Measurement("models", path.stem, error=str(error)))]
    later = Row(Measurement("models", path.stem, ours.timing))
    first = Row(Measurement("models", f"{path.stem}, first call", Timing.of([ours.first_call])))
    for peer in filter(peers.__contains__, rivals):
        try:
            theirs = _timed(peer, runner, path)
            if not all(map(_is_near, theirs.outputs, expected)):
                raise RuntimeError("wrong result")
        except RuntimeError as error:
            later.peers[peer] = PeerResult("failed", detail=str(error))
        else:
            later.peers[peer] = PeerResult("ok", theirs.timing)
            first.peers[peer] = PeerResult("ok", Timing.of([theirs.first_call]))
    return [later, first]


def _is_near(output: Array, wanted: Array) -> bool:
    real = wanted.astype(np.float64)
    return bool(np.abs(output - real).mean() <= _PEER_SLACK * np.ptp(real))


def _timed(runtime: str, runner: Runner, path: Path) -> Found:
    device = runner.device
    variables = os.environ | NO_DISK_CACHE | {"VKOPS_DEVICE": str(vk.devices().index(device))}
    if runtime != "vkops" and "SwiftShader" not in device.name:
        variables["VK_LOADER_DRIVERS_DISABLE"] = "*swiftshader*"  # peers prefer it to lavapipe
    if runtime == "ONNX Runtime WebGPU":
        variables["PYTHONPATH"] = str(WEBGPU_FOLDER)
    python = [sys.executable, "-c", "from benchmarks.model_process import main; main()"]
    with tempfile.NamedTemporaryFile() as report:
        command = [*python, runtime, str(path), str(runner.budget), report.name]
        ran = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        if not Path(report.name).stat().st_size:
            raise RuntimeError(ran.stderr.strip().rpartition("\n")[2][:200] or "it crashed")
        found: Found = pickle.load(report)
    # It chooses a device by itself, and logs its name.
    if runtime == "LiteRT GPU" and device.name not in ran.stderr:
        raise RuntimeError("it chose another device; leave one driver in VK_DRIVER_FILES")
    return found
