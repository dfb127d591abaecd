"""Runs the Array API standard's own tests against vkops, and compares with known_failures.toml."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

_COPY = Path("build/array-api-tests")
_EXAMPLES = 50  # for each test
_ENVIRONMENT = {
    "ARRAY_API_TESTS_MODULE": "vkops",
    "ARRAY_API_TESTS_SKIP_DTYPES": "float64,complex64,complex128",
    "ARRAY_API_TESTS_MAX_ARRAY_SIZE": "64",
    "PYTHONHASHSEED": "0",
}
# Two lines of the suite assume that some complex dtype exists, and a third that float64 does.
_MENDS = {
    "dtype_helpers.py": ("for dt in complex_dtypes], key", "for dt in real_float_dtypes], key"),
    "test_signatures.py": ("dh.dtype_to_name[dh.widest_complex_dtype]", "float_name"),
    "test_special_cases.py": (
        "math.floor(M)).map(float)",
        "math.floor(M)).map(float).map(__import__('numpy').float32).map(float)",
    ),
}


def copy_suite() -> None:
    source = Path(os.environ.get("VKOPS_TEST_DATA", ""), "conformance", "array-api-tests")
    if not source.is_dir():
        sys.exit(
            "check out github.com/data-apis/array-api-tests at 55fcc60, with its submodule, as "
            "conformance/array-api-tests in the folder that VKOPS_TEST_DATA names"
        )
    shutil.rmtree(_COPY, ignore_errors=True)
    for path in filter(Path.is_file, source.rglob("*")):  # not copytree, which keeps them read-only
        target = _COPY / path.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
    for name, (old, new) in _MENDS.items():
        path = _COPY / "array_api_tests" / name
        path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m ci.array_api", description=__doc__, epilog="Other arguments go to pytest."
    )
    _, others = parser.parse_known_args()
    copy_suite()
    command = [
        *(sys.executable, "-m", "pytest", "-p", "ci.array_api.plugin", "--quiet", "--tb=short"),
        *("--max-examples", str(_EXAMPLES), "--derandomize", "--disable-deadline"),
        *("--disable-extension", "linalg", "fft", "--disable-warnings", *others),
    ]
    environment = os.environ | _ENVIRONMENT | {"PYTHONPATH": str(Path.cwd())}
    return subprocess.run(command, cwd=_COPY, env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
