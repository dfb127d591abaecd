"""How the commands print."""

import contextlib
import json
import threading
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeVar

from vkops._runtime.pipelines import watcher

Item = TypeVar("Item")

_CONTROL_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_REORDERING = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")
_TICK_SECONDS = 0.5
_CLOCK = "{desc}: {elapsed}"
_KERNELS = "{desc}: {n}/{total} |{bar}| {elapsed}"


def plain(text: str) -> str:
    """`text` on one line, with control characters spelled out so that no terminal obeys them."""
    return "".join(ascii(each)[1:-1] if _is_control(each) else each for each in text)


def _is_control(character: str) -> bool:
    """Joiners and other invisible characters are part of words, and are no controls."""
    reorders = unicodedata.bidirectional(character) in _REORDERING
    return reorders or unicodedata.category(character) in _CONTROL_CATEGORIES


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


def progress(items: Collection[Item], label: str, unit: str = "case") -> Iterable[Item]:
    """`items`, with a progress bar on standard error if that is a terminal."""
    from tqdm import tqdm

    return tqdm(items, label, unit=unit, leave=False, disable=None)


@contextlib.contextmanager
def waiting(label: str) -> Iterator[None]:
    """A running clock on standard error, if that is a terminal, and a bar of the kernels built.

    The clock runs on after the last of them, as some drivers compile a kernel when it first runs.
    """
    from tqdm import tqdm

    done = threading.Event()
    with tqdm(
        desc=label, bar_format=_CLOCK, delay=_TICK_SECONDS, miniters=0, leave=False, disable=None
    ) as bar:

        def tick() -> None:
            while not done.wait(_TICK_SECONDS):
                bar.update(0)

        def show(built: int, total: int) -> None:
            bar.bar_format, bar.total = _KERNELS, total
            bar.update(built - bar.n)

        ticker = threading.Thread(target=tick, daemon=True)
        token = watcher.set(show)
        ticker.start()
        try:
            yield
        finally:
            watcher.reset(token)
            done.set()
            ticker.join()
