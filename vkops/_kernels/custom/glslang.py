"""Runs glslang, and keeps its results in the user's cache under a digest of what it read."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from vkops._downloads import GLSLANG, cache_folder
from vkops._errors import KernelError

_OUTPUT = "output"
_COMPILE = ("-V", "--quiet", "--target-env", "vulkan1.1", "-o", _OUTPUT)
_COMPLAINT = re.compile(r"^ERROR: (?:(?:\./)?(\d+)\.glsl:(\d+):)? *(.*)", re.MULTILINE)
_NO_NEWS = re.compile(r"compilation (errors|terminated)|Linking compute stage: Missing entry point")
_MOST_COMPLAINTS = 5
_DIGEST_BYTES = 32


class File(NamedTuple):
    """One of a shader's files. The first is the shader itself, and the nth is named "n.glsl"."""

    label: str  # what errors call it
    text: str


def compiled(files: Sequence[File]) -> bytes:
    return _cached(files, _COMPILE)


def preprocessed(files: Sequence[File]) -> str:
    return _cached(files, ["-E"]).decode()


def find_tool(*names: str) -> str | None:
    """The one on PATH, or else the one that `vkops glslang install` brought."""
    places = os.environ.get("PATH"), GLSLANG.folder / "bin"
    found = (shutil.which(name, path=place) for place in places for name in names)
    return next(map(os.path.abspath, filter(None, found)), None)


def printable(text: str) -> str:
    """A user's text as part of a message, which no terminal will obey."""
    text = text.strip().expandtabs(1)[:200]
    return text if text.isprintable() else repr(text)


def _cached(files: Sequence[File], options: Sequence[str]) -> bytes:
    """An entry starts with a digest of the rest, as damaged SPIR-V could crash a driver."""
    key = hashlib.sha256(repr([*options, *(file.text for file in files)]).encode()).hexdigest()
    entry = cache_folder() / "kernels" / key
    with contextlib.suppress(OSError):
        stored = entry.read_bytes()
        if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
            return stored[_DIGEST_BYTES:]
    result = _run(files, options)
    with contextlib.suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.write_bytes(hashlib.sha256(result).digest() + result)
    return result


def _run(files: Sequence[File], options: Sequence[str]) -> bytes:
    glslang = find_tool("glslang", "glslangValidator")  # its name before version 12.3
    if glslang is None:
        raise KernelError(
            f"compiling GLSL needs glslang; {GLSLANG.cure}, or install your system's "
            f"{GLSLANG.system_package} package"
        )
    with tempfile.TemporaryDirectory() as folder:
        for number, file in enumerate(files):
            Path(folder, f"{number}.glsl").write_text(file.text, "utf-8", errors="replace")
        command = [glslang, *options, "-S", "comp", "0.glsl"]
        try:
            ran = subprocess.run(command, cwd=folder, capture_output=True)
            if not ran.returncode:
                return Path(folder, _OUTPUT).read_bytes() if _OUTPUT in options else ran.stdout
        except OSError as error:
            raise KernelError(f"{glslang} does not work: {error}") from None
    said = (ran.stdout + ran.stderr).decode(errors="replace")
    failure = f"{glslang} ended with status {ran.returncode}: {printable(said)}"
    raise KernelError(_explained(said, files) or failure)


def _explained(said: str, files: Sequence[File]) -> str:
    """glslang's complaints, each with the line that it is about."""
    found = [each for each in _COMPLAINT.findall(said) if not _NO_NEWS.search(each[2])]
    if not found and "Missing entry point" in said:
        return "the shader has no `void main()`"
    if found and found[0][2].startswith("#version: compute shaders require"):
        return f"{files[0].label} must start with `#version 450`"
    complaints = []
    for number, line, message in found[:_MOST_COMPLAINTS]:
        complaint = printable(re.sub(r"^'' *: *", "", message))
        if number and int(number) < len(files):
            label, text = files[int(number)]
            quoted = _numbered_lines(text).get(int(line), "")
            complaint = f"{label}, line {line}: {complaint}\n    {printable(quoted)}".rstrip()
        complaints.append(complaint)
    return "\n".join(complaints)


def _numbered_lines(text: str) -> dict[int, str]:
    lines, number = {}, 1
    for line in text.split("\n"):
        lines[number] = line
        restart = re.fullmatch(r"\s*#\s*line +(\d{1,9})\s*", line)
        number = int(restart[1]) if restart else number + 1
    return lines
