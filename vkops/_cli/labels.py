"""Reads class names: one a line, in order or each after its index."""

import re
from dataclasses import dataclass
from pathlib import Path

from vkops._errors import ArgumentError

_MAX_CHARACTERS = 2**24
_INDEXED = re.compile(r"([0-9]{1,9})(?:\s*[:,;]\s*|\s+)(.+)")


@dataclass(frozen=True)
class Labels:
    path: Path
    lines: list[str]

    @classmethod
    def read(cls, path: Path) -> "Labels":
        try:
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(_MAX_CHARACTERS + 1)
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise ArgumentError(f"{path} is not UTF-8 text; save it as that, one label a line")
        if len(text) > _MAX_CHARACTERS:
            raise ArgumentError(f"{path} is past the limit of {_MAX_CHARACTERS:,} characters")
        return cls(path, [" ".join(line.split()) for line in text.rstrip().split("\n")])

    def names(self, classes: int | None) -> dict[int, str]:
        """The names by index, for that many classes if the model says how many it has."""
        filled = [line for line in self.lines if line]
        matches = list(filter(None, map(_INDEXED.fullmatch, filled)))
        indexed = {int(match[1]): match[2] for match in matches}
        if filled and len(indexed) == len(filled) and (classes is None or max(indexed) < classes):
            return indexed
        # A blank line is an unnamed class only where the count needs it.
        for lines in (filled, self.lines):
            if lines and classes in (None, len(lines)):
                return dict(enumerate(lines))
        cure = "use the file that came with the model"
        if classes == len(filled) + 1:
            cure = "if class 0 is the background, add a first line for it"
        elif classes == len(filled) - 1:
            cure = f"if the first line, {filled[0][:40]!r}, is no class of this model, remove it"
        wanted = "" if classes is None else f", but the model has {classes:,} classes"
        raise ArgumentError(f"{self.path} has {len(filled):,} labels{wanted}; {cure}")
