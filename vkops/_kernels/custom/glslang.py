"""Turns a user's shader and all that it includes into SPIR-V that is safe to give a driver.

glslang's results are kept in the user's cache, under a digest of what it read.
"""

import contextlib
import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from array import array
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import AnyStr, NamedTuple

from vkops._downloads import GLSLANG, cache_folder
from vkops._errors import KernelError, LimitError, VkopsError
from vkops._spirv.binary import HEADER_WORDS, Opcode

_OUTPUT = "output"
_COMPILE = ("-V", "--quiet", "--target-env", "vulkan1.1", "-o", _OUTPUT)
_COMPLAINT = re.compile(r"^ERROR: (?:(?:\./)?(\d+)\.glsl:(\d+):)? *(.*)", re.MULTILINE)
_NO_NEWS = re.compile(r"compilation (errors|terminated)|Linking compute stage: Missing entry point")
_MOST_COMPLAINTS = 5
_DIGEST_BYTES = 32

MOST_BYTES = 2**24
HELPERS = "vkops.glsl"
_HEADERS = Path(__file__).parents[2] / "_glsl"
_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)["<]([^">\n]+)[">]', re.MULTILINE)
_VERSION = re.compile(r"^[ \t]*#[ \t]*version\b.*", re.MULTILINE)
_ALLOW_INCLUDES = "#extension GL_GOOGLE_include_directive : enable"

MAGIC = (0x07230203).to_bytes(4, "little")
_VERSIONS = range(0x10000, 0x10700, 0x100)  # 1.0 to 1.6
_MOST_IDS = 2**22


class File(NamedTuple):
    """One of a shader's files. The first is the shader itself, and the nth is named "n.glsl"."""

    label: str  # what errors call it
    text: str


def compiled(files: Sequence[File]) -> bytes:
    return _cached(files, _COMPILE)


def preprocessed(files: Sequence[File]) -> str:
    return _cached(files, ["-E"]).decode()


def find_tool(*names: str) -> str | None:
    """The one on PATH, or else the one that `vkops glslang install` brought."""
    places = os.environ.get("PATH"), GLSLANG.prefix / "bin"
    found = (shutil.which(name, path=place) for place in places for name in names)
    return next(map(os.path.abspath, filter(None, found)), None)


def printable(text: str) -> str:
    """A user's text as part of a message, which no terminal will obey."""
    text = text.strip().expandtabs(1)[:200]
    return text if text.isprintable() else repr(text)


def _cached(files: Sequence[File], options: Sequence[str]) -> bytes:
    """An entry starts with a digest of the rest, as damaged SPIR-V could crash a driver."""
    key = hashlib.sha256(repr([*options, *(file.text for file in files)]).encode()).hexdigest()
    entry = cache_folder() / "kernels" / key
    with contextlib.suppress(OSError):
        stored = entry.read_bytes()
        if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
            return stored[_DIGEST_BYTES:]
    result = _run(files, options)
    with contextlib.suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.write_bytes(hashlib.sha256(result).digest() + result)
    return result


def _run(files: Sequence[File], options: Sequence[str]) -> bytes:
    glslang = find_tool("glslang", "glslangValidator")  # its name before version 12.3
    if glslang is None:
        raise KernelError(f"compiling GLSL needs glslang; {GLSLANG.hint}, or {GLSLANG.advice}")
    with tempfile.TemporaryDirectory() as folder:
        for number, file in enumerate(files):
            Path(folder, f"{number}.glsl").write_bytes(file.text.encode(errors="replace"))
        command = [glslang, *options, "-S", "comp", "0.glsl"]
        try:
            ran = subprocess.run(command, cwd=folder, capture_output=True)
            if not ran.returncode:
                return Path(folder, _OUTPUT).read_bytes() if _OUTPUT in options else ran.stdout
        except OSError as error:
            raise KernelError(f"{glslang} does not work: {error}") from None
    said = (ran.stdout + ran.stderr).decode(errors="replace")
    failure = f"{glslang} ended with status {ran.returncode}: {printable(said)}"
    raise KernelError(_explained(said, files) or failure)


def _explained(said: str, files: Sequence[File]) -> str:
    """glslang's complaints, each with the line that it is about."""
    found = [each for each in _COMPLAINT.findall(said) if not _NO_NEWS.search(each[2])]
    if not found and "Missing entry point" in said:
        return "the shader has no `void main()`"
    if found and found[0][2].startswith("#version: compute shaders require"):
        return f"{files[0].label} must start with `#version 450`"
    complaints = []
    for number, line, message in found[:_MOST_COMPLAINTS]:
        complaint = printable(re.sub(r"^'' *: *", "", message))
        if number and int(number) < len(files):
            label, text = files[int(number)]
            quoted = _numbered_lines(text).get(int(line), "")
            complaint = f"{label}, line {line}: {complaint}\n    {printable(quoted)}".rstrip()
        complaints.append(complaint)
    return "\n".join(complaints)


def _numbered_lines(text: str) -> dict[int, str]:
    lines, number = {}, 1
    for line in text.split("\n"):
        lines[number] = line
        restart = re.fullmatch(r"\s*#\s*line +(\d{1,9})\s*", line)
        number = int(restart[1]) if restart else number + 1
    return lines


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


def words_of(data: bytes) -> "array[int]":
    """The words of a module whose instructions are whole, and whose jumps all lead somewhere."""
    if not data.startswith(MAGIC):
        raise KernelError(
            "the bytes are not SPIR-V; pass a compiled shader's, or GLSL as a str or a Path"
        )
    if len(data) % 4 or len(data) <= 4 * HEADER_WORDS:
        raise _damaged("it is cut short")
    words = array("I", data)
    _, version, _, bound, _ = words[:HEADER_WORDS]
    if version not in _VERSIONS or not 0 < bound < _MOST_IDS:
        raise _damaged("its header is not that of version 1.0 to 1.6")
    with damage_reported():
        _check_structure(words)
    return words


@functools.lru_cache(64)
def validate(data: bytes) -> None:
    """Only Khronos's validator knows every rule. It comes with glslang, so it may be absent."""
    if validator := find_tool("spirv-val"):
        command = [validator, "--target-env", "vulkan1.3", "--scalar-block-layout", "-"]
        ran = subprocess.run(command, input=data, capture_output=True)
        if ran.returncode:
            said = " ".join(ran.stderr.decode(errors="replace").split())
            raise _damaged(f"spirv-val says: {printable(said)}")


@contextlib.contextmanager
def damage_reported() -> Iterator[None]:
    """For code that reads a module, and takes every id and operand to be where it should."""
    try:
        yield
    except VkopsError:
        raise
    except (ArithmeticError, LookupError, RuntimeError, StopIteration, TypeError, ValueError):
        raise _damaged("its instructions do not fit together") from None


def _check_structure(words: "array[int]") -> None:
    defined, wanted, is_open, start = set[int](), set[int](), False, HEADER_WORDS
    while start < len(words):
        opcode, end = words[start] & 0xFFFF, start + (words[start] >> 16)
        if not start < end <= len(words):
            raise _damaged("an instruction is cut short")
        operands, start = words[start + 1 : end], end
        if opcode in (Opcode.FUNCTION, Opcode.FUNCTION_END):
            if is_open == (opcode == Opcode.FUNCTION):
                raise _damaged("its functions overlap")
            is_open = not is_open
        if opcode in (Opcode.FUNCTION, Opcode.LABEL):
            defined.add(operands[opcode == Opcode.FUNCTION])
        elif opcode in (Opcode.ENTRY_POINT, Opcode.BRANCH_CONDITIONAL):
            wanted.update(operands[1 : 2 if opcode == Opcode.ENTRY_POINT else 3])
        elif opcode in (Opcode.FUNCTION_CALL, Opcode.BRANCH):
            wanted.add(operands[2 if opcode == Opcode.FUNCTION_CALL else 0])
    if is_open or not defined or wanted - defined:
        raise _damaged("part of its code is missing")


def _damaged(why: str) -> KernelError:
    return KernelError(f"the SPIR-V is damaged ({why}); compile the shader again")
