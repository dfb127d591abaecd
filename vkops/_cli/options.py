"""What the commands share: their common options, and how they print."""

import argparse
import contextlib
import json
import math
import re
import threading
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeVar

from vkops._runtime.device import Device, default_device, find_device
from vkops._runtime.pipelines import watcher

Item = TypeVar("Item")

_CONTROL_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_REORDERING = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")
_TICK_SECONDS = 0.5
_CLOCK = "{desc}: {elapsed}"
_KERNELS = "{desc}: {n}/{total} |{bar}| {elapsed}"


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", help="an index or part of a name (default: VKOPS_DEVICE, else the best)"
    )


def chosen_device(arguments: argparse.Namespace) -> Device:
    return default_device() if arguments.device is None else find_device(arguments.device)


def whole_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def byte_size(text: str) -> int:
    """A size from 1K to 1G, such as 4096, 64K, 1.5M or 256MiB. Units are powers of 1,024."""
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?(?:([KMG])I?)?B?", text.upper())
    nbytes = int(float(match[1]) * 1024 ** " KMG".index(match[2] or " ")) if match else 0
    if not 2**10 <= nbytes <= 2**30:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size from 1K to 1G, such as 16M")
    return nbytes


def shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9][0-9]{0,9}([x,][1-9][0-9]{0,9})*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape, such as 1x3x224x224")
    return tuple(map(int, re.split("[x,]", text)))


def seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value <= 3600:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time above 0 and up to 3600")
    return value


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
