"""Sphinx's settings. `make docs` builds the README, the pages here and a reference.

The reference is written anew from what vkops exports, so a new function needs no entry anywhere.
"""

import inspect
import re
import shutil
from collections import defaultdict
from pathlib import Path
from types import ModuleType
from typing import Any

from ci.public_api import exports, is_ours, modules

project = "vkops"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
exclude_patterns = [".*", "build", "dist"]
default_role = "code"
myst_heading_anchors = 4
autosummary_generate = False
autodoc_default_options = {"members": True, "undoc-members": True, "member-order": "bysource"}
autodoc_typehints = "none"
napoleon_use_ivar = True
python_maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"
html_theme = "furo"
html_title = "vkops"
html_show_copyright = False
html_copy_source = False

_DOCS = Path(__file__).parent
_REFERENCE = _DOCS / "reference"
_TITLES = {
    "core": "Tensors, devices and errors",
    "custom": "Your own kernels",
    "linalg": "Products and matrices",
    "nn": "Layers of networks",
    "outputs": "Updates in place",
    "sorting": "Sorting and searching",
}
_MADE_BY_VKOPS = {"Compiled", "Device", "ElementwiseKernel", "Kernel", "Tensor"}  # never by users


def setup(app: Any) -> None:
    app.connect("source-read", _add_contents)
    app.connect("autodoc-process-signature", _signature_as_written)
    app.connect("autodoc-process-docstring", _allow_plurals)
    shutil.rmtree(_REFERENCE, ignore_errors=True)
    _REFERENCE.mkdir()
    for path, module in modules().items():
        for page, names in _pages(path, module).items():
            (_REFERENCE / f"{page}.rst").write_text(_page(page, path, module, names), "utf-8")


def _pages(path: str, module: ModuleType) -> dict[str, list[str]]:
    """The names on each page: one page for a submodule, and one for each topic of ops."""
    pages = defaultdict(list)
    for name, value in exports(module).items():
        topic = re.match(r"vkops\._ops\.(\w+)", value.__module__) if is_ours(value) else None
        pages[path if path != "vkops" else topic[1] if topic else "core"].append(name)
    return pages


def _page(page: str, path: str, module: ModuleType, names: list[str]) -> str:
    title = page if page == path else _TITLES.get(page, page.capitalize())
    opening = "automodule" if page in (path, "core") else "currentmodule"
    lines = [title, "=" * len(title), "", f".. {opening}:: {path}"]
    lines += ["   :no-members:"] if opening == "automodule" else []
    values = {name: getattr(module, name) for name in names}
    ours = {name: x for name, x in values.items() if is_ours(x) and x.__name__ == name}
    lines += ["", ".. autosummary::", "   :nosignatures:", "", *(f"   {name}" for name in ours)]
    for name, value in ours.items():
        if inspect.isclass(value):
            lines += ["", f".. autoclass:: {name}", "   :special-members: __call__"]
            lines += [] if issubclass(value, Exception) else ["   :inherited-members: object,tuple"]
        else:
            lines += ["", f".. autofunction:: {name}"]
    for name, value in values.items():
        if name not in ours:
            lines += ["", f".. data:: {name}"]
            lines += ["", f"   Another name for ``{value.__name__}``."] if is_ours(value) else []
    return "\n".join(lines) + "\n"


def _add_contents(app: Any, name: str, source: list[str]) -> None:
    """Give the README its table of contents: the pages in the order that it links to them."""
    if name != root_doc:
        return
    linked = re.findall(r"\| \[[^]]+\]\((docs/[\w/]+)\.md\)", source[0])
    written = {"docs" / page.relative_to(_DOCS).with_suffix("") for page in _DOCS.rglob("*.md")}
    pages = dict.fromkeys([*linked, *sorted(map(str, written))])
    internals = [page for page in pages if page.startswith("docs/internals/")]
    for caption, entries in {
        "Guides": [*(page for page in pages if page not in internals), "CHANGELOG"],
        "Reference": [f"docs/reference/{page.stem}" for page in sorted(_REFERENCE.iterdir())],
        "Internals": internals,
    }.items():
        tree = ["", "```{toctree}", ":hidden:", f":caption: {caption}", *entries, "```", ""]
        source[0] += "\n".join(tree)


def _allow_plurals(
    app: Any, what: str, name: str, value: Any, options: Any, lines: list[str]
) -> None:
    """Unlike Markdown, reStructuredText needs an escape between a name in backticks and an s."""
    lines[:] = [re.sub(r"(?<=\w`)(?=s\b)", r"\\ ", line) for line in lines]


def _signature_as_written(
    app: Any, what: str, name: str, value: Any, *_: Any
) -> tuple[str, str | None] | None:
    """Keep `TensorLike` and the other aliases, which autodoc would spell out."""
    if name.rpartition(".")[2] in _MADE_BY_VKOPS:
        return "", None
    if not inspect.isfunction(value):
        return None
    signature = inspect.signature(value)
    parameters = [
        each.replace(annotation=_Verbatim(each.annotation))
        if isinstance(each.annotation, str)
        else each
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    result = signature.return_annotation
    returns = result if isinstance(result, str) else inspect.formatannotation(result)
    return str(inspect.Signature(parameters)), returns


class _Verbatim(str):
    __repr__ = str.__str__
