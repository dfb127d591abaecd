"""Runs the commands that fetch tools."""

import subprocess
from pathlib import Path


def run(folder: Path, *command: str) -> str:
    """The command's output. A failure is an OSError with what it said."""
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise OSError(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout
