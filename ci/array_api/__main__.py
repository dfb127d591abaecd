"""Runs the Array API standard's own tests against vkops, and compares with known_failures.toml."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from vkops._spec import MAX_RANK

_COPY = Path("build/array-api-tests")
_EXAMPLES = 50  # for each test
_ENVIRONMENT = {
    "ARRAY_API_TESTS_MODULE": "vkops",
    "ARRAY_API_TESTS_MAX_ARRAY_SIZE": "64",
    "PYTHONHASHSEED": "0",
}
# Each is a file of the suite, some of its text, and what takes that text's place.
_MENDS = [
    # A reshape may ask for more axes than capabilities() reports.
    ("hypothesis_helpers.py", "ndims=integers(1, MAX_DIMS)", f"ndims=integers(1, {MAX_RANK})"),
    # matmul gives int32 for narrower integers.
    (
        "test_linalg.py",
        'ph.assert_dtype("matmul", in_dtype=[x1.dtype, x2.dtype], out_dtype=res.dtype)',
        "assert res.dtype == (xp.int32 if (usual := xp.result_type(x1, x2)).itemsize < 4"
        " else usual)",
    ),
]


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
    for name, old, new in _MENDS:
        path = _COPY / "array_api_tests" / name
        if old not in (text := path.read_text(encoding="utf-8")):
            sys.exit(f"{name} lacks {old!r}; check the suite out at 55fcc60")
        path.write_text(text.replace(old, new), encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m ci.array_api", description=__doc__, epilog="Other arguments go to pytest."
    )
    _, others = parser.parse_known_args()
    copy_suite()
    command = [
        *(sys.executable, "-m", "pytest", "-p", "ci.array_api.plugin", "--quiet", "--tb=short"),
        *("--max-examples", str(_EXAMPLES), "--derandomize", "--disable-deadline"),
        *("--disable-warnings", *others),
    ]
    environment = os.environ | _ENVIRONMENT | {"PYTHONPATH": str(Path.cwd())}
    return subprocess.run(command, cwd=_COPY, env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
