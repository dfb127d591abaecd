"""Finds the code in a Markdown page."""

import re
import textwrap
from pathlib import Path

_PYTHON_BLOCK = re.compile(r"^ *```(?:python|py)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def python_blocks(page: Path) -> list[str]:
    return list(map(textwrap.dedent, _PYTHON_BLOCK.findall(page.read_text(encoding="utf-8"))))
