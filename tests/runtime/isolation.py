"""Runs test code in a fresh interpreter, where a crash or a hang is only a failure."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import vkops as vk

LONG = bool(os.environ.get("VKOPS_TEST_LONG"))
_PATIENCE_SECONDS = 3000 if LONG else 300


def python(code, *, device=None, env=None):
    """Run `code` with `device` as its default. None in `env` removes a variable."""
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    choice = None if device is None else str(vk.devices().index(device))
    variables = {**os.environ, "PYTHONPATH": path, "VKOPS_DEVICE": choice, **(env or {})}
    return subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", code],
        env={name: str(value) for name, value in variables.items() if value is not None},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=_PATIENCE_SECONDS,
        check=False,
    )


def call(function, /, *, device=None, env=None, **arguments):
    """Call a module's function there, assert a clean and silent exit, and return its output."""
    code = (
        f"import inspect, {function.__module__} as module\n"
        f"inspect.unwrap(module.{function.__name__})(**{arguments!r})"
    )
    result = python(code, device=device, env=env)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout[-2000:] + result.stderr
    return result.stdout


def isolated(test):
    """Run a whole test there. A device fixture becomes the default one, and is passed as None."""

    @functools.wraps(test)
    def outer(**arguments):
        devices = {name: each for name, each in arguments.items() if isinstance(each, vk.Device)}
        plain = arguments | dict.fromkeys(devices)
        print(call(test, device=next(iter(devices.values()), None), **plain))

    return outer


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
