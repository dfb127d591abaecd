"""einops, array-api-extra, SciPy, scikit-learn and xarray compute on tensors, on the device."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("script", ["library_calls.py", "scientific_calls.py"])
def test_libraries_give_numpys_values(lavapipe, script):
    command = [sys.executable, "-W", "error", Path(__file__).with_name(script)]
    env = os.environ | {"SCIPY_ARRAY_API": "1", "VKOPS_DEVICE": lavapipe.name}
    ran = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    assert ran.returncode == 0, ran.stderr
    verdicts = json.loads(ran.stdout)
    faults = [f"{name}: {found}" for name, found in verdicts.items() if found != "same"]
    assert verdicts
    assert not faults, "\n".join(faults)
