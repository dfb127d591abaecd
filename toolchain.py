"""Fetches what the build needs, pinned and cached: glslang, Vulkan's headers, fmt and Kompute.

    python toolchain.py prefix     prints the folder with bin/glslang and include/
    python toolchain.py kompute    prints the folder with Kompute's source

VKOPS_TOOLCHAIN and VKOPS_KOMPUTE_SOURCE point at the builder's own copies instead.
"""

import argparse
import hashlib
import os
import runpy
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import platformdirs

PACKAGES = ("glslang ==16.6.0", "libvulkan-headers ==1.4.341.0", "fmt ==12.2.0")
KOMPUTE_VERSION = "0.9.0"
KOMPUTE_SHA256 = "98e583dc6e9731ff6d7a3e3317817e4d93f7b2945929619e29a56325db279949"
CACHE = platformdirs.user_cache_path("vkops", appauthor=False) / "build"
CONDA_FETCH = Path(__file__).parent / "vkops" / "_conda_fetch.py"
_SYSTEM = runpy.run_path(str(CONDA_FETCH.with_name("_system.py")))["SYSTEM"]


def prefix() -> Path:
    if own := os.environ.get("VKOPS_TOOLCHAIN"):
        return Path(own)
    return conda_prefix("toolchain", PACKAGES) / str(_SYSTEM.prefix)


def conda_prefix(name: str, packages: tuple[str, ...]) -> Path:
    """A cached folder with these conda-forge packages installed in it."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(packages).encode()).hexdigest()[:12]}"
    complete = folder / "complete"
    if not complete.exists():
        command = [sys.executable, "-P", "-X", "utf8", str(CONDA_FETCH), str(folder)]
        fetch = subprocess.run([*command, *packages], stdout=subprocess.PIPE, encoding="utf-8")
        if fetch.returncode:
            raise OSError(f"could not fetch {', '.join(packages)}: {fetch.stdout.strip()}")
        complete.touch()
    return folder


def kompute() -> Path:
    if own := os.environ.get("VKOPS_KOMPUTE_SOURCE"):
        return Path(own)
    name = f"kp-{KOMPUTE_VERSION}"
    if not (CACHE / name).exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as download:
            requirement = Path(download, "requirement.txt")
            requirement.write_text(f"kp=={KOMPUTE_VERSION} --hash=sha256:{KOMPUTE_SHA256}")
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", download]
            source_only = ["--no-deps", "--no-build-isolation", "--no-binary", "kp"]
            subprocess.run([*pip, *source_only, "-r", requirement], check=True, stdout=sys.stderr)
            with tarfile.open(Path(download, f"{name}.tar.gz")) as archive:
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(download)
            Path(download, name).rename(CACHE / name)
    return CACHE / name


if __name__ == "__main__":
    parts = {"prefix": prefix, "kompute": kompute}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    print(parts[parser.parse_args().part]().as_posix(), flush=True)
