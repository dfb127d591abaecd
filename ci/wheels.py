"""Builds the sdist, and from it audited wheels into dist/: one for 3.11, and one for all later.

Each Python given then runs the README's example in a clean environment outside the checkout, with
the newest NumPy. The first also does with the oldest NumPy that pyproject.toml allows.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

from ci.markdown import python_blocks

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
MOST_BYTES = 10_000_000
PIP = ("-m", "pip", "--quiet", "--disable-pip-version-check")


def run(*command: str | Path, cwd: Path = ROOT) -> None:
    """Run a command that sees this environment's tools, but not the checkout or its drivers."""
    hidden = ("PYTHONPATH", "LD_LIBRARY_PATH", "VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    if subprocess.run(command, cwd=cwd, env=environment, check=False).returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")


def keep(folder: Path, pattern: str) -> Path:
    """Copy the one file that matches to dist/."""
    (made,) = folder.glob(pattern)
    DIST.mkdir(exist_ok=True)
    return Path(shutil.copy(made, DIST))


def build_sdist() -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        run(sys.executable, "-m", "build", "--quiet", "--sdist", "--outdir", scratch)
        return keep(Path(scratch), "*.tar.gz")


def build_wheel(python: Path, sdist: Path, scratch: Path) -> Path:
    run(python, *PIP, "wheel", "--no-deps", "--no-cache-dir", sdist, cwd=scratch)
    (raw,) = scratch.glob("*.whl")
    run(sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", "audited", raw, cwd=scratch)
    return keep(scratch / "audited", "*.whl")


def check_contents(wheel: Path) -> None:
    if wheel.stat().st_size >= MOST_BYTES:
        sys.exit(f"{wheel.name} has {wheel.stat().st_size:,} bytes; the limit is {MOST_BYTES:,}")
    with zipfile.ZipFile(wheel) as archive:
        packed = {Path(name).name for name in archive.namelist()}
    notices = {path.name for path in (ROOT / "licenses").iterdir()}
    if (
        absent := {"LICENSE", "NOTICE", "py.typed", "helpers.glsl", "mapping.glsl", *notices}
        - packed
    ):
        sys.exit(f"{wheel.name} lacks {', '.join(sorted(absent))}")


def oldest_numpy() -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    (floor,) = re.findall(r"\bnumpy>=([\d.]+)", " ".join(project["dependencies"]))
    return f"numpy=={floor}"


def run_example(python: Path, scratch: Path) -> None:
    example = python_blocks(ROOT / "README.md")[0]
    versions = (
        "import sys, numpy; print('Python', sys.version.split()[0], 'NumPy', numpy.__version__)"
    )
    run(python, "-c", f"{example}\n{versions}", cwd=scratch)


def try_wheel(python: Path, wheel: Path, scratch: Path, *, also_oldest: bool) -> None:
    run(python, *PIP, "install", f"{wheel}[cpu]")
    run(python.with_name("vkops"), "driver", "install", cwd=scratch)
    run(python.with_name("vkops"), "glslang", "install", cwd=scratch)
    run(python, *PIP, "uninstall", "--yes", "py-rattler")  # the example must need no extra
    run_example(python, scratch)
    run(python, "-c", python_blocks(ROOT / "docs" / "kernels.md")[0], cwd=scratch)
    if also_oldest:
        run(python, *PIP, "install", "--only-binary", "numpy", oldest_numpy())
        run_example(python, scratch)
        run(python.with_name("vkops"), "check", "add", "pad", "matmul", "sum", cwd=scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+", metavar="PYTHON", help="interpreters, oldest first")
    interpreters = parser.parse_args().pythons
    sdist, wheel = build_sdist(), None
    for index, interpreter in enumerate(interpreters):
        with tempfile.TemporaryDirectory() as folder:
            scratch, python = Path(folder), Path(folder, "venv", "bin", "python")
            run(interpreter, "-m", "venv", scratch / "venv")
            if wheel is None or "-abi3-" not in wheel.name:
                wheel = build_wheel(python, sdist, scratch)
            check_contents(wheel)
            try_wheel(python, wheel, scratch, also_oldest=index == 0 and has_oldest_numpy(python))
            print(f"{wheel.name} ({wheel.stat().st_size:,} bytes) works", flush=True)


def has_oldest_numpy(python: Path) -> bool:
    """It has no build for Python 3.13 or later."""
    return any(python.with_name(name).exists() for name in ("python3.11", "python3.12"))


if __name__ == "__main__":
    main()
