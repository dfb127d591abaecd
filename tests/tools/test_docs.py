"""Every `python` block of the README and the docs runs: a page's blocks in order, as one script.

A fragment that cannot run on its own is fenced as `text`. The public models, photos and labels lie
in the script's folder, so that a page can name them.
"""

import re

import pytest
from cli_harness import ROOT, python

from ci.markdown import python_blocks

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=name)
def test_code_blocks_run(page, tmp_path, request):
    script = "\n".join(python_blocks(page))
    if re.search(r"\.tflite[\"']", script):
        for path in (request.getfixturevalue("public_data") / "models").iterdir():
            if path.name in script:
                (tmp_path / path.name).write_bytes(path.read_bytes())
    (tmp_path / "page.py").write_text(script, encoding="utf-8")
    ran = python("page.py", cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files(page):
    prose = re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_only_python_blocks_are_taken(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```sh\nls\n```\n```python\na = 1\n```\n- so:\n  ```python\n  b = 2\n  ```\n")
    assert python_blocks(page) == ["a = 1\n", "b = 2\n"]
