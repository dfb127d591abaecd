"""The Dask example, on a cluster of local processes that it starts itself."""

import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/dask_pipeline.py"


def test_each_worker_has_a_device_and_the_bytes_are_exact(lavapipe, swiftshader):
    command = [sys.executable, EXAMPLE, "--images", "12", "llvmpipe", "SwiftShader"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == [
        f"worker 0: {lavapipe.name}",
        f"worker 1: {swiftshader.name}",
        "exact: all 24,576 bytes equal the NumPy reference",
    ]
