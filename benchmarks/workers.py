"""Shares the cases among processes. References take most of a GPU's run, and need no device."""

import argparse
import contextlib
import multiprocessing
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from benchmarks import language_model
from benchmarks.comparison import GPU_KERNELS, Row, compare_case
from benchmarks.peers import MissingError, Peer
from benchmarks.peers.ggml import GgmlPeer
from benchmarks.peers.ncnn_peer import NcnnPeer
from benchmarks.peers.numpy_peer import NumpyPeer
from benchmarks.peers.torch_peer import TorchPeer
from benchmarks.peers.vkfft import VkfftPeer
from ci.as_gpu import as_gpu
from vkops._bench.case import BenchCase
from vkops._bench.runner import Prepared, Runner, select
from vkops._cli.bench import chosen_runner

PEERS = ("NumPy", "PyTorch", "ncnn", "ggml", "VkFFT", GPU_KERNELS)


def selected(filters: Sequence[str]) -> tuple[list[tuple[str, BenchCase]], list[str]]:
    """As `select`, but a filter may also name only the language model's cases."""
    titles = [f"models {name}" for name in language_model.CASES]
    return select(filters, others=titles)


def gpu_rules(runner: Runner, wanted: Collection[str]) -> Runner | None:
    """A runner that chooses the kernels for GPUs, if that is wanted and makes a difference."""
    if GPU_KERNELS not in wanted or runner.device.kind != "cpu":
        return None
    return replace(runner, device=as_gpu(runner.device))


def find_peers(
    runner: Runner, wanted: Collection[str], torch_device: str
) -> tuple[dict[str, Peer], dict[str, str]]:
    """The peers that can run ops, and the version of every wanted peer or why it is missing."""
    makers: dict[str, Callable[[], Peer]] = {
        "NumPy": NumpyPeer,
        "PyTorch": lambda: TorchPeer(torch_device),
        "ncnn": lambda: NcnnPeer(runner.device.name),
        "ggml": lambda: GgmlPeer(runner.device),
        "VkFFT": lambda: VkfftPeer(runner.device),
    }
    peers, versions = {}, {}
    for name in filter(wanted.__contains__, makers):
        try:
            peers[name] = makers[name]()
            versions[name] = peers[name].version
        except MissingError as why:
            versions[name] = f"missing: {why}"
    return peers, versions


class Worker:
    """Times one case after another. It holds `turn` while it uses the device."""

    def __init__(
        self,
        runner: Runner,
        peers: dict[str, Peer],
        arguments: argparse.Namespace,
        turn: AbstractContextManager[Any] | None = None,
    ) -> None:
        self.runner, self.peers, self.cases = runner, peers, selected(arguments.filters)[0]
        self.as_gpu = gpu_rules(runner, arguments.peers)
        self.turn = turn or contextlib.nullcontext()

    def row(self, index: int) -> Row:
        family, case = self.cases[index]
        prepared = Prepared.of(case, self.runner.nbytes)
        return compare_case(self.runner, self.peers, family, case, prepared, self.turn, self.as_gpu)


_own: list[Worker] = []


def rows(runner: Runner, peers: dict[str, Peer], arguments: argparse.Namespace) -> Iterator[Row]:
    worker = Worker(runner, peers, arguments)
    if arguments.jobs == 1:
        yield from map(worker.row, range(len(worker.cases)))
        return
    context = multiprocessing.get_context("spawn")
    setting = arguments, runner.copy, context.Lock()
    with ProcessPoolExecutor(arguments.jobs, context, _start, setting) as pool:
        yield from pool.map(_row, range(len(worker.cases)))


def _start(arguments: argparse.Namespace, copy: Any, turn: AbstractContextManager[Any]) -> None:
    runner = chosen_runner(arguments)
    vars(runner)["copy"] = copy  # measured once, with the device quiet
    peers = find_peers(runner, arguments.peers, arguments.torch_device)[0]
    _own.append(Worker(runner, peers, arguments, turn))


def _row(index: int) -> Row:
    return _own[0].row(index)
