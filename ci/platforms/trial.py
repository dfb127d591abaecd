"""Installs a wheel outside the checkout, runs sample.py on it, and compares with this system."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ci.commands import run
from ci.markdown import python_blocks
from ci.wheels import PIP, ROOT

_MODEL = "pretrainedResnet_quant.tflite"
_PATIENCE_SECONDS = 900

# Given the folder that it runs in, the command for a system's Python, and its variables.
Launcher = Callable[[Path], tuple[Sequence[str], Mapping[str, str]]]


def _outcome(launcher: Launcher, installing: Sequence[str] = ()) -> Any:
    with tempfile.TemporaryDirectory(prefix="vkops é 日本 ") as scratch:
        folder = Path(scratch)
        if installing:
            only = "--only-binary", ":all:", "--constraint", str(ROOT / "ci" / "requirements.txt")
            run(folder, sys.executable, *PIP, "install", "--target", "site", *only, *installing)
        _lay_out(folder)
        command, variables = launcher(folder)
        ran = subprocess.run(
            [*command, "sample.py"],
            cwd=folder,
            env={**os.environ, **variables},
            input=b"",  # under wine, Python starts only with pipes or a terminal
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
        )
        if ran.returncode:
            said = (ran.stdout + ran.stderr).decode(errors="replace")
            raise OSError(f"status {ran.returncode}, after\n{said}")
        return json.loads((folder / "outcome.json").read_bytes())


def _lay_out(folder: Path) -> None:
    model = Path(os.environ.get("VKOPS_TEST_DATA", ""), "models", _MODEL)
    if not model.exists():
        raise OSError(f"set VKOPS_TEST_DATA to a folder that has models/{_MODEL}")
    shutil.copyfile(model, folder / "modèle 日本.tflite")
    shutil.copy(Path(__file__).with_name("sample.py"), folder)
    np.save(
        folder / "pixels.npy", np.random.default_rng(0).integers(-128, 128, (1, 32, 32, 3), "i1")
    )
    (folder / "example.py").write_text(python_blocks(ROOT / "README.md")[0], encoding="utf-8")


@functools.cache
def _on_this_system() -> Any:
    return _outcome(lambda folder: ([sys.executable], {"VKOPS_DEVICE": "llvmpipe"}))


def compared(launcher: Launcher, wheel: Path, *options: str) -> str:
    """A line that says what ran. `options` tell pip of the system."""
    found, expected = _outcome(launcher, [f"{wheel}[tflite]", *options]), _on_this_system()
    if differing := [k for k, digest in expected["bytes"].items() if found["bytes"][k] != digest]:
        raise OSError(f"these are other bytes than on this system: {', '.join(differing)}")
    return (
        f"{found['cases']} cases pass and {len(found['bytes'])} results are equal, on {found['on']}"
    )
