"""Draws how fast vkops is beside each peer."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from benchmarks.comparison import GPU_KERNELS, HOST_PEER, Row
from vkops._bench.runner import COPY

_STYLES = {  # colours that stay apart for colour-blind readers, and a shape each besides
    COPY: ("#777777", "|"),
    "NumPy": ("#0072b2", "o"),
    "PyTorch": ("#d55e00", "^"),
    "ncnn": ("#009e73", "s"),
    "ggml": ("#000000", "x"),
    "VkFFT": ("#882255", "1"),
    GPU_KERNELS: ("#aaaaaa", "."),
    "LiteRT": ("#cc79a7", "D"),
    "LiteRT GPU": ("#56b4e9", "P"),
    "ONNX Runtime": ("#cc79a7", "X"),
    "ONNX Runtime WebGPU": ("#56b4e9", "*"),
    HOST_PEER: ("#e69f00", "v"),
}
_MOST_ROWS = 40  # in one column


def draw(rows: Sequence[Row], title: str, path: Path) -> None:
    ratios = {row.vkops.name: found for row in rows if (found := _ratios(row))}
    names = list(ratios)
    columns = 1 if len(names) <= _MOST_ROWS else 2
    height = max(math.ceil(len(names) / columns), 1)
    figure = Figure(figsize=(3 + 5 * columns, 2 + 0.18 * height), layout="constrained")
    for column, axes in enumerate(figure.subplots(1, columns, sharex=True, squeeze=False)[0]):
        shown = names[column * height :][:height]
        for place, name in enumerate(shown):
            for peer, ratio in ratios[name].items():
                colour, marker = _STYLES[peer]
                axes.plot(ratio, place, color=colour, marker=marker, markersize=5)
        axes.axvline(1, color="black", linewidth=1)
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.tick_params(which="minor", labelbottom=False)
        axes.set_yticks(range(len(shown)), shown, fontsize=8, parse_math=False)
        axes.set_ylim(height - 0.5, -0.5)
        axes.grid(color="#e5e5e5")
        axes.set_xlabel("peer's time / vkops's time\nright of 1, vkops is faster", fontsize=9)
    legend = [
        Line2D([], [], color=colour, marker=marker, linestyle="", label=peer)
        for peer, (colour, marker) in _STYLES.items()
        if any(peer in found for found in ratios.values())
    ]
    figure.legend(handles=legend, loc="outside lower center", ncols=5, frameon=False)
    figure.suptitle(title, parse_math=False)
    figure.savefig(path, dpi=100)


def _ratios(row: Row) -> dict[str, float]:
    """A share of the copy's GB/s is the time to copy as many bytes, over vkops's time."""
    share = row.vkops.share
    return row.speedups() | ({COPY: share} if share and row.vkops.name != COPY else {})
