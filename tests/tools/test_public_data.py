"""What becomes of the tests that read public data, when there is none."""

import pytest
from cli_harness import ROOT, python


@pytest.mark.parametrize(
    ("required", "options", "outcome"),
    [(None, [], "3 skipped"), (1, [], "3 errors"), (1, ["-m", "not public_data"], "3 deselected")],
)
def test_missing_data_fails_only_where_all_is_required(required, options, outcome):
    tests = ["-q", "-pno:cacheprovider", "tests/tflite/test_file_fields.py::test_published_files"]
    variables = {"VKOPS_TEST_DATA": None, "VKOPS_TEST_REQUIRE_ALL": required}
    ran = python("-m", "pytest", *tests, *options, cwd=ROOT, **variables)
    assert ran.stdout.splitlines()[-1].startswith(outcome)
