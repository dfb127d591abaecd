"""Reads class names: one a line, in order or each after its index; or as JSON."""

import csv
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vkops._errors import ArgumentError

_MAX_BYTES = 2**26
_INDEXED = re.compile(r'"?([0-9]{1,9})"?(?:\s*([:,;])\s*|\s+)(.+)')
_NUMBER = re.compile(r"[0-9]{1,9}")
_NAME_HEADINGS = "display_name", "name", "label", "class_name", "class"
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
        lines = lines if is_json else _table_lines(path, lines) or lines
        return cls(path, [" ".join(line.split()) for line in lines])

    def names(self, classes: int | None) -> dict[int, str]:
        """The names by index, for that many classes if the model says how many it has."""
        names = self._by_index(classes) or dict(enumerate(self._in_order(classes)))
        return {index: _unquoted(name.rstrip(",;")) for index, name in names.items()}

    def _by_index(self, classes: int | None) -> dict[int, str] | None:
        matches = [_INDEXED.fullmatch(line) for line in self.lines if line]
        heading = next((place for place, match in enumerate(matches) if match), 0)
        names = {int(match[1]): match[3] for match in matches if match}
        if not names or heading + len(names) != len(matches):
            return None
        first, last = min(names), max(names)
        # "1 star" to "5 stars" are names. A space alone sets off an index that counts from 0.
        is_bare = not any(match and match[2] for match in matches)
        if is_bare and first and len(self.lines) == classes and _are_amounts(names):
            return None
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


def _are_amounts(names: Mapping[int, str]) -> bool:
    """Whether the words after the numbers fail to tell the classes apart."""
    return 2 * len({name.removesuffix("s") for name in names.values()}) <= len(names)


def _table_lines(path: Path, lines: list[str]) -> list[str] | None:
    """`index: name` for each row of a table that has a column of indices, and any others."""
    for delimiter in "\t;,":
        try:
            rows = [
                [cell.strip() for cell in row]
                for row in csv.reader(lines, delimiter=delimiter)
                if row
            ]
        except csv.Error:
            return None
        if len(rows) < 2 or len(widths := {len(row) for row in rows}) > 1 or widths == {1}:
            continue
        heading = [] if any(map(_NUMBER.fullmatch, rows[0])) else [x.lower() for x in rows.pop(0)]
        columns = [*zip(*rows, strict=True)]
        is_numeric = [all(map(_NUMBER.fullmatch, column)) for column in columns]
        indices = [
            x for x, yes in zip(columns, is_numeric, strict=True) if yes and len({*x}) == len(x)
        ]
        titled = [columns[heading.index(name)] for name in _NAME_HEADINGS if name in heading]
        words = [x for x in (*titled, *columns) if all(x) and not is_numeric[columns.index(x)]]
        # In plain text, the commas of "7, cat, tabby" may as well belong to the name.
        is_table = heading or delimiter != "," or path.suffix.lower() == ".csv" or len(columns) == 2
        if indices and words and (is_table or sum(is_numeric) > 1):
            return [f"{index}: {name}" for index, name in zip(indices[0], words[0], strict=True)]
    return None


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
    """A list of names, names by index, indices by name, or Hugging Face's config.json.

    A name may be a list, as of a WordNet id and a word.
    """
    try:
        entries = json.loads(text)
        if isinstance(entries, dict):
            entries = entries.get("id2label") or entries.get("label2id") or entries
            if all(isinstance(index, int) for index in entries.values()):
                entries = {index: name for name, index in entries.items()}
            return [f"{int(index)}: {_joined(name)}" for index, name in entries.items()]
        return list(map(_joined, entries))
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise ArgumentError(
            f'{path} is not JSON such as ["cat", "dog"] or {{"0": "cat", "1": "dog"}}'
        ) from None


def _joined(name: Any) -> str:
    return name if isinstance(name, str) else " ".join(name)


def _unquoted(name: str) -> str:
    quoted = _QUOTED.fullmatch(name)
    return quoted[1].replace('""', '"') if quoted else name
