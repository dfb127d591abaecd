"""How the commands print."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def plain(text: str) -> str:
    """`text` on one line, with control characters spelled out so that no terminal obeys them."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def print_json(report: object) -> None:
    print(json.dumps(report, indent=2))


def print_table(rows: Sequence[Sequence[str]], left: int = 1) -> None:
    """Print aligned columns: the first `left` of them flush left, the others flush right."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(padded).rstrip())


def progress(items: Collection[Item], label: str) -> Iterable[Item]:
    """`items`, with a progress bar on standard error if that is a terminal."""
    from tqdm import tqdm

    return tqdm(items, label, unit="case", leave=False, disable=None)
