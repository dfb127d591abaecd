"""Debian's packages, unpacked into the user's cache without root, and Python on their C library."""

import platform
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import toolchain
from ci.commands import run

_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"
_SUITES = "trixie", "trixie-backports"  # those have Mesa 26 and ggml


def unpacked(
    name: str, *packages: str, architecture: str = "amd64", suites: Sequence[str] = _SUITES
) -> Path:
    """The folder with these packages and all that they need. It is fetched on first use."""
    folder = toolchain.CACHE / name
    if folder.exists():
        return folder
    # Which mirror apt uses, whether or not it has fetched its lists.
    known = run(Path.cwd(), "apt-get", "--print-uris", "update")
    mirror = re.search(r"'(\S+/debian/)dists/", known)
    if mirror is None or platform.machine() != "x86_64":
        raise OSError(f"{packages[0]} comes from Debian on x86-64; use a container of it")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        scratch = Path(temporary)
        for each in ("lists", "archives"):
            (scratch / each / "partial").mkdir(parents=True)
        (scratch / "status").touch()
        lines = (f"deb [signed-by={_KEYS}] {mirror[1]} {suite} main\n" for suite in suites)
        (scratch / "sources.list").write_text("".join(lines))
        apt = [
            *("apt-get", "-qq", f"-oDir::Etc::SourceList={scratch}/sources.list"),
            *("-oDir::Etc::SourceParts=-", f"-oDir::State={scratch}", f"-oDir::Cache={scratch}"),
            f"-oDir::State::status={scratch}/status",
            *(f"-oAPT::{key}={architecture}" for key in ("Architecture", "Architectures")),
        ]
        run(scratch, *apt, "update")
        only = ("--download-only", "--no-install-recommends", "-t", suites[-1])
        run(scratch, *apt, *only, "install", *packages)
        for package in scratch.glob("archives/*.deb"):
            run(scratch, "dpkg", "--extract", str(package), "unpacked")
        return (scratch / "unpacked").rename(folder)


def libraries(folder: Path) -> Path:
    return folder / "usr/lib/x86_64-linux-gnu"


def loader(folder: Path) -> list[str]:
    """What starts a program with the folder's libraries."""
    found = libraries(folder)
    return [str(found / "ld-linux-x86-64.so.2"), "--library-path", str(found)]


def python(folder: Path, preloaded: str = "") -> list[str]:
    """The command for a Python that can load the folder's libraries."""
    # By name, as a space would split a path.
    preload = ["--preload", preloaded] if preloaded else []
    return [*loader(folder), *preload, sys.executable]
