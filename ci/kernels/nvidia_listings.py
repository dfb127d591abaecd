"""Reads the listings of Mesa's compiler for NVIDIA's chips."""

import re
from collections import defaultdict
from collections.abc import Iterator

_BLOCK = re.compile(r"^block\S* (\d+) .*?\{$(.*?)^\} -> \[(.*?)\]", re.MULTILINE | re.DOTALL)


def instruction_count(listing: str) -> int:
    return listing.count("// delay=")


def loops(listing: str) -> list[str]:
    """The lines of each loop, less those of the loops inside it."""
    text: dict[int, str] = {}
    sources: defaultdict[int, set[int]] = defaultdict(set)
    for number, lines, targets in _BLOCK.findall(listing):
        text[int(number)] = lines
        for target in re.findall(r"\d+", targets):
            sources[int(target)].add(int(number))
    # An inner loop starts later, and so takes its blocks first.
    headers = sorted((block for block in sources if max(sources[block]) >= block), reverse=True)
    return ["".join(text.pop(each, "") for each in _body(header, sources)) for header in headers]


def _body(header: int, sources: defaultdict[int, set[int]]) -> Iterator[int]:
    """The blocks that lead back to `header`. Code after a loop may be listed inside it."""
    seen, waiting = {header}, [each for each in sources[header] if each >= header]
    yield header
    while waiting:
        if (block := waiting.pop()) not in seen:
            seen.add(block)
            waiting += sources[block]
            yield block
