"""Gathers a shader's text and all that it includes, and keeps vkops's own names out of its way."""

import functools
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import AnyStr

from vkops._errors import KernelError, LimitError
from vkops._kernels.custom.glslang import File, preprocessed, printable

MOST_BYTES = 2**24
HELPERS = "vkops.glsl"
_HEADERS = Path(__file__).parents[2] / "_glsl"
_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)["<]([^">\n]+)[">]', re.MULTILINE)
_VERSION = re.compile(r"^[ \t]*#[ \t]*version\b.*", re.MULTILINE)
_ALLOW_INCLUDES = "#extension GL_GOOGLE_include_directive : enable"


def read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return within_limit(file.read(MOST_BYTES + 1))
    except OSError as error:
        raise KernelError(f"cannot read {str(path)!r}: {error.strerror}") from None


def within_limit(data: AnyStr) -> AnyStr:
    if len(data) > MOST_BYTES:
        raise LimitError(f"a shader is limited to {MOST_BYTES:,} bytes")
    return data


def decoded(data: bytes) -> str:
    """GLSL is ASCII but for its comments, so a code page needs no guessing."""
    return data.decode(json.detect_encoding(data), errors="replace")


def gathered(
    shader: File, folder: Path | None = None, parts: Mapping[str, File] | None = None
) -> list[File]:
    """`shader`, and the files that it includes from `folder` and `parts`, as glslang takes them."""
    known = dict(parts or {})
    waiting, numbers = [(shader, folder)], dict[Path | str, int]()

    def numbered(beside: Path | None, include: re.Match[str]) -> str:
        name = include[2]
        if name == HELPERS:
            known[name] = File(HELPERS, _helpers())
        if name not in known and not (beside and (beside / name).is_file()):
            return include[0]  # glslang objects, unless an #if or a comment leaves it out
        key = (beside / name).resolve() if beside and name not in known else name
        if key not in numbers:
            numbers[key] = len(waiting)
            if isinstance(key, Path):
                waiting.append((File(printable(name), decoded(read(key))), key.parent))
            else:
                waiting.append((known[key], None))
        return f'{include[1]}"{numbers[key]}.glsl"'

    files = []
    for (label, text), beside in waiting:  # it grows on the way
        text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        text = _INCLUDE.sub(functools.partial(numbered, beside), text)
        files.append(File(label, _VERSION.sub(_allowing_includes, text) + "\n"))
    return files


def hidden(header: str, prefix: str, macros: Mapping[str, object]) -> str:
    """One of our headers with no macro left, and with `prefix` on each name that it declares."""
    defines = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    shader = File(header, f'#version 450\n{defines}#include "{header}"')
    lines = preprocessed(gathered(shader, _HEADERS)).splitlines()
    extensions = [line for line in lines if re.match(r"\s*#extension GL_(?!GOOGLE)", line)]
    code = "\n".join(line for line in lines if line.strip()[:1] not in "#")
    names = {name for name in _declared(code) if not name.startswith(("vk_", "vkops_"))} - {"main"}
    code = re.sub(r"\w+", lambda word: prefix * (word[0] in names) + word[0], code)
    return "\n".join([*extensions, code])


@functools.cache
def _helpers() -> str:
    """Its constants keep their defaults, which suit any device, as all ids are the user's."""
    code = re.sub(r"layout\s*\(\s*constant_id[^)]*\)", "", hidden("helpers.glsl", "vkops_h_", {}))
    return f"#ifndef VKOPS_GLSL\n#define VKOPS_GLSL\n{code}\n#endif"


def _allowing_includes(version: re.Match[str]) -> str:
    next_line = version.string.count("\n", 0, version.end()) + 2
    return f"{version[0]}\n{_ALLOW_INCLUDES}\n#line {next_line}"


def _declared(code: str) -> Iterator[str]:
    """The names outside all brackets, and those of blocks' members, which are global too."""
    tokens = ["", "", *re.findall(r"\w+|\S", code), ""]
    brackets: list[bool] = []  # for each open one, whether it hides names
    for at, token in enumerate(tokens):
        if token in ("(", "[", "{"):
            brackets.append(tokens[at - 2] not in ("buffer", "uniform"))
        elif token in (")", "]", "}"):
            brackets.pop()
        elif token.isidentifier() and not any(brackets):
            before, after = tokens[at - 1], tokens[at + 1]
            if (before.isidentifier() or before == ",") and after in [*"([{=,;"]:
                yield token
