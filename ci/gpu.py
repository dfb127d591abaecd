"""Tests and times vkops on a machine that has a GPU and no network.

    python -m ci.gpu pack --python python3.12    where there is a network: fills build/gpu-kit
    python -m ci.gpu run [PART ...]              there, in a copy of the checkout with that folder

That machine needs a Vulkan driver and loader, and that Python with pip, NumPy, Pillow, matplotlib,
pytest, pytest-xdist, hypothesis and, as the peer, PyTorch. Each part is stopped after 9 minutes.
Parts may run in separate calls: report.md gathers all that its folder holds.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from time import perf_counter

ROOT = Path(__file__).resolve().parent.parent
KIT = ROOT / "build" / "gpu-kit"
SITE = ROOT / "build" / "gpu-site"
_CARRIED = (
    "ai-edge-litert",
    "filelock",
    "flatbuffers",
    "lazy-loader",
    "ml_dtypes",
    "onnx",
    "onnxruntime",
    "platformdirs",
    "protobuf",
    "tflite",
    "tqdm",
    "typing-extensions",
)
_PIP = ("-m", "pip", "--quiet", "--disable-pip-version-check")
_MOST_SECONDS = 540
_REPORTED_LINES = 300


def commands(output: Path) -> dict[str, list[str]]:
    """Each part's arguments to Python. `tune` is last, so that the others use the default rules."""
    jobs = str(max((os.cpu_count() or 1) - 2, 1))
    # The tests of the tools need the software drivers and the network.
    tools = {"cli", "examples", "spirv", "testing", "tools"}
    suites = [str(each) for each in sorted(ROOT.glob("tests/*/")) if each.name not in tools]
    peers = ["--peers", "PyTorch,LiteRT,LiteRT GPU"]
    return {
        "check": ["-m", "vkops", "check"],
        "tests": ["-m", "pytest", "-q", "--tb=short", "-p", "no:benchmark", "-n", jobs, *suites],
        "bench": ["-m", "benchmarks", *peers, "--jobs", jobs, "--output", str(output)],
        "tune": ["-m", "vkops", "tune"],
    }


def pack(python: str) -> None:
    shutil.rmtree(KIT, ignore_errors=True)
    wheels = [python, *_PIP, "wheel", "--no-deps", "--wheel-dir", str(KIT)]
    subprocess.run([*wheels, "-c", ROOT / "ci/requirements.txt", ROOT, *_CARRIED], check=True)
    if data := os.environ.get("VKOPS_TEST_DATA"):
        for folder in ("models", "conformance/nnapi"):
            shutil.copytree(Path(data, folder), KIT / "data" / folder)


def unpack() -> dict[str, str]:
    """Put the kit in reach of the checkout, and return the variables that the parts run with."""
    (own,) = KIT.glob("vkops-*.whl")
    with zipfile.ZipFile(own) as wheel:
        built = [name for name in wheel.namelist() if re.search(r"/_(shaders|glsl)/|\.so$", name)]
        wheel.extractall(ROOT, built)
    if not SITE.exists():
        install = ["install", "--no-index", "--no-deps", "--no-compile", "--target", str(SITE)]
        subprocess.run([sys.executable, *_PIP, *install, *KIT.glob("*.whl")], check=True)
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, (ROOT, SITE))),
        "PYTHONUNBUFFERED": "1",
        "OPENBLAS_NUM_THREADS": "2",  # there is a process to each core
        "VKOPS_TEST_GPU_ONLY": "1",
        "XDG_CACHE_HOME": str(SITE / "cache"),
    }
    if (KIT / "data").exists():
        variables["VKOPS_TEST_DATA"] = str(KIT / "data")
    return os.environ | variables


def run_part(name: str, arguments: list[str], variables: dict[str, str], output: Path) -> bool:
    start = perf_counter()
    command = ["timeout", str(_MOST_SECONDS), sys.executable, *arguments]
    with (output / f"{name}.log").open("w") as log:
        status = subprocess.call(command, cwd=ROOT, env=variables, stdout=log, stderr=log)
        verdict = f"{name}: exit status {status} after {perf_counter() - start:.0f} s"
        print(verdict, file=log)
    print(verdict, flush=True)
    return status == 0


def write_report(output: Path) -> None:
    sections = ["# vkops on a GPU"]
    for name in commands(output):
        if (log := output / f"{name}.log").exists():
            lines = [line.rpartition("\r")[2] for line in log.read_bytes().decode().split("\n")]
            sections += f"## {name}", "```\n" + "\n".join(lines[-_REPORTED_LINES:]) + "```"
    (output / "report.md").write_text("\n\n".join(sections) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m ci.gpu", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=["pack", "run"])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(commands(ROOT)))
    parser.add_argument("--python", default=sys.executable, help="that pack builds for")
    parser.add_argument("--output", type=Path, default=ROOT / "build" / "gpu", help="a folder")
    arguments = parser.parse_args()
    if arguments.action == "pack":
        pack(arguments.python)
        return 0
    output = arguments.output.resolve()
    parts = commands(output)
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part is named {', '.join(unknown)}; they are {', '.join(parts)}")
    output.mkdir(parents=True, exist_ok=True)
    variables = unpack()
    passed = [run_part(name, parts[name], variables, output) for name in arguments.parts or parts]
    write_report(output)
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
