"""Reads class names: one a line, in order or each after its index; or as JSON."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vkops._errors import ArgumentError

_MAX_BYTES = 2**26
_INDEXED = re.compile(r'"?([0-9]{1,9})"?(?:\s*[:,;]\s*|\s+)(.+)')
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')  # as a spreadsheet saves a name with a comma


@dataclass(frozen=True)
class Labels:
    path: Path
    lines: list[str]

    @classmethod
    def read(cls, path: Path, encoding: str | None = None) -> "Labels":
        text = _text(path, encoding).rstrip()
        is_json = path.suffix.lower() == ".json"
        lines = _json_lines(path, text) if is_json else re.split(r"\r\n?|\n", text)
        return cls(path, [" ".join(line.split()) for line in lines])

    def names(self, classes: int | None) -> dict[int, str]:
        """The names by index, for that many classes if the model says how many it has."""
        names = self._by_index(classes) or dict(enumerate(self._in_order(classes)))
        return {index: _unquoted(name.rstrip(",;")) for index, name in names.items()}

    def _by_index(self, classes: int | None) -> dict[int, str] | None:
        matches = [_INDEXED.fullmatch(line) for line in self.lines if line]
        heading = next((place for place, match in enumerate(matches) if match), 0)
        names = {int(match[1]): match[2] for match in matches if match}
        if not names or heading + len(names) != len(matches):
            return None
        first, last = min(names), max(names)
        if len(names) == classes and first <= 1 and last - first == classes - 1:
            return {index - first: name for index, name in names.items()}
        if heading or (classes is not None and last >= classes):
            return None
        # A list from the start that stops short is for another model, or lacks the background.
        if classes is not None and first <= 1 and last < classes - 1:
            hint = "use the file that came with the model"
            if last == classes - 2:
                hint = "if class 0 is the background, add 1 to each index"
            raise ArgumentError(
                f"{self.path} ends at index {last:,}, but the model has {classes:,} classes; {hint}"
            )
        return names

    def _in_order(self, classes: int | None) -> list[str]:
        filled = [line for line in self.lines if line]
        if classes is None and filled and filled != self.lines:
            raise ArgumentError(
                f"line {self.lines.index('') + 1} of {self.path} is blank, and the model does not "
                "say how many classes it has; remove the line, or name its class"
            )
        # A blank line is an unnamed class only where the count needs it.
        for lines in (filled, self.lines):
            if filled and classes in (None, len(lines)):
                return lines
        hint = "use the file that came with the model"
        if classes == len(filled) + 1:
            hint = "if class 0 is the background, add a first line for it"
        elif classes == len(filled) - 1:
            hint = f"if the first line, {filled[0][:40]!r}, is no class of this model, remove it"
        wanted = "" if classes is None else f", but the model has {classes:,} classes"
        raise ArgumentError(f"{self.path} has {len(filled):,} labels{wanted}; {hint}")


class OwnLabels(Labels):
    """A model's own, which name its classes in order. They are not used where they do not fit."""

    def names(self, classes: int | None) -> dict[int, str]:
        return dict(enumerate(self.lines)) if classes in (None, len(self.lines)) else {}


def _text(path: Path, encoding: str | None) -> str:
    with path.open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise ArgumentError(f"{path} is past the limit of {_MAX_BYTES:,} bytes")
    try:
        # This tells the Unicode encodings apart. A guess at a code page could misspell a name.
        text = data.decode(encoding or json.detect_encoding(data))
    except LookupError:
        raise ArgumentError(f"--encoding {encoding} is no text encoding; try cp1252") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ArgumentError(
            f"{path} is not {encoding or 'Unicode'} text; save it as UTF-8, one label a line, or "
            "name its encoding, as in --encoding cp1252"
        )
    return text


def _json_lines(path: Path, text: str) -> list[str]:
    """A list of names, or names by index. A name may be a list, as of a WordNet id and a word."""
    try:
        entries = json.loads(text)
        if isinstance(entries, dict):
            return [f"{int(index)}: {_joined(name)}" for index, name in entries.items()]
        return list(map(_joined, entries))
    except (ValueError, TypeError, RecursionError):
        raise ArgumentError(
            f'{path} is not JSON such as ["cat", "dog"] or {{"0": "cat", "1": "dog"}}'
        ) from None


def _joined(name: Any) -> str:
    return name if isinstance(name, str) else " ".join(name)


def _unquoted(name: str) -> str:
    quoted = _QUOTED.fullmatch(name)
    return quoted[1].replace('""', '"') if quoted else name
