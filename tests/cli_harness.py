"""Runs the command line as a user does."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from vkops._cli import main

ROOT = Path(__file__).resolve().parents[1]


@dataclass
class Ran:
    returncode: int
    stdout: str
    stderr: str


def vkops(capsys, *argv):
    """In this process, so that a test can patch what the command uses."""
    try:
        status = main(list(argv))
    except SystemExit as stop:
        status = stop.code
    return Ran(status, *capsys.readouterr())


def python(*argv, cwd=None, **variables):
    """In a new process. A variable set to None is removed."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **variables}
    environment = {name: str(value) for name, value in environment.items() if value is not None}
    command = [sys.executable, *map(str, argv)]
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600
    )


def assert_fails_in_one_line(ran, *phrases):
    assert ran.returncode != 0
    (line,) = ran.stderr.splitlines()
    assert line.isprintable()
    for phrase in phrases:
        assert phrase in line
