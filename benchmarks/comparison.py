"""Times the cases of `vkops bench` on vkops and on each peer."""

import functools
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

import vkops as vk
from benchmarks.peers import Peer, UnsupportedError, require
from benchmarks.peers.arrays import ArrayPeer
from benchmarks.peers.torch_peer import TorchPeer
from benchmarks.series import Series, series_of
from vkops._bench import overheads
from vkops._bench.case import BenchCase, Timing, Verdict, measure
from vkops._bench.runner import Measurement, Prepared, Runner
from vkops._dtypes import Array, is_inexact
from vkops.testing import Quantized

HOST_PEER = "PyTorch CPU, 8 elements"
GPU_KERNELS = "GPU kernels"  # those of vkops, where a CPU would not choose them
_FLOAT_SLACK = 0.01  # of the largest value


@dataclass(frozen=True)
class PeerResult:
    status: str  # "ok", "unsupported" or "failed"
    timing: Timing | None = None
    detail: str | None = None


@dataclass(frozen=True)
class Row:
    vkops: Measurement
    peers: dict[str, PeerResult] = field(default_factory=dict)

    def speedups(self) -> dict[str, float]:
        """Each peer's time over that of vkops."""
        ours = self.vkops.timing
        timings = {name: result.timing for name, result in self.peers.items()}
        return {
            name: each.seconds / ours.seconds for name, each in timings.items() if each and ours
        }

    def verdicts(self) -> dict[str, Verdict]:
        """Where vkops stands beside each peer."""
        ours = self.vkops.timing
        timings = {name: result.timing for name, result in self.peers.items()}
        return {name: ours.beside(each) for name, each in timings.items() if each and ours}

    def on_gpu_kernels(self) -> "Row | None":
        """This row as it would be if vkops chose its kernels for GPUs."""
        others = dict(self.peers)
        ours = others.pop(GPU_KERNELS, None)
        return Row(replace(self.vkops, timing=ours.timing), others) if ours else None


def attempt(timed: Callable[[], Timing]) -> PeerResult:
    try:
        return PeerResult("ok", timed())
    except UnsupportedError as lack:
        return PeerResult("unsupported", detail=str(lack))
    except Exception as error:  # whatever goes wrong in a peer is a finding, not the end of the run
        return PeerResult("failed", detail=" ".join(str(error).split())[:200])


def assert_same_work(actual: Array, expected: Any) -> None:
    """Peers round in their own ways, so this only shows that they did the same work."""
    is_quantized = isinstance(expected, Quantized)
    wanted = np.asarray(expected.stored if is_quantized else expected)
    if actual.shape != wanted.shape:
        raise AssertionError(f"wrong result: shape {actual.shape}, expected {wanted.shape}")
    slack = float(is_quantized)
    if is_inexact(wanted.dtype):
        slack = _FLOAT_SLACK * float(np.abs(wanted).max(initial=0, where=np.isfinite(wanted)))
    close = np.isclose(actual, wanted, rtol=0, atol=slack, equal_nan=True)
    if not close.all():
        raise AssertionError(f"wrong result: {np.mean(~close):.2%} of the elements differ")


def compare_case(
    runner: Runner,
    peers: Mapping[str, Peer],
    family: str,
    case: BenchCase,
    prepared: Prepared,
    turn: AbstractContextManager[Any],
    as_gpu: Runner | None = None,
) -> Row:
    row = Row(runner.case(family, case, prepared, turn))
    if row.vkops.error is not None:
        return row
    if prepared.workload.moved == 0:  # a view, of which the others would make a copy
        peers = {name: peer for name, peer in peers.items() if name in ("NumPy", "PyTorch")}
    if peers and not prepared.workload.transfers:
        series = series_of(prepared.workload.function, prepared.operands)
        timed = functools.partial(_time_series, series, prepared.expected, runner.budget, turn)
        row.peers.update({name: attempt(functools.partial(timed, peers[name])) for name in peers})
    if as_gpu:
        own = as_gpu.case(family, case, prepared, turn)
        row.peers[GPU_KERNELS] = PeerResult("failed" if own.error else "ok", own.timing, own.error)
    return row


def _time_series(
    series: Series | None,
    expected: Any,
    budget: float,
    turn: AbstractContextManager[Any],
    peer: Peer,
) -> Timing:
    if series is None:
        raise UnsupportedError("work that is not a series of ops")
    with turn:
        timing, result = peer.time(series, budget)
    last = series.steps[-1]
    if last.args and isinstance(last.args[0], vk.random.Generator):  # each has its own stream
        result, expected = (np.quantile(each, [0.1, 0.5, 0.9]) for each in (result, expected))
    elif last.op == "histogram":  # PyTorch puts a few values beside an edge in the other bin
        expected = expected.astype(np.float32)
    assert_same_work(result, expected)
    return timing


def compare_overhead(runner: Runner, peers: Mapping[str, Peer], name: str) -> Row:
    results = {}
    if name == overheads.RECORDING:
        results[HOST_PEER] = attempt(lambda: _small_add(TorchPeer("cpu"), 8, runner.budget))
    elif name == overheads.IN_GRAPH and "ncnn" in peers:
        a, b = overheads.small_operands()
        series = series_of(vk.add, (a, b))
        results["ncnn"] = attempt(
            lambda: _time_series(series, a + b, runner.budget, nullcontext(), peers["ncnn"])
        )
    elif isinstance(torch := peers.get("PyTorch"), TorchPeer):
        results["PyTorch"] = attempt(lambda: _overhead(torch, name, runner))
    return Row(runner.overhead(name), results)


def _overhead(peer: ArrayPeer, name: str, runner: Runner) -> Timing:
    if name == overheads.SUSTAINED:
        return _small_add(peer, overheads.SMALL, runner.budget)
    require(name in overheads.TRANSFERS, name)
    data = overheads.random_bytes(runner.nbytes)
    if name == "upload":
        timing, tensor = measure(lambda: peer.upload(data), runner.budget, peer.synchronize)
        array = peer.download(tensor)
    else:
        timing, array = measure(functools.partial(peer.download, peer.upload(data)), runner.budget)
    assert_same_work(array, data)
    return timing


def _small_add(peer: ArrayPeer, size: int, budget: float) -> Timing:
    a, b = overheads.small_operands(size)
    add, x, y = peer.library.add, peer.upload(a), peer.upload(b)
    timing, result = measure(lambda: add(x, y), budget, peer.synchronize)
    assert_same_work(peer.download(result), a + b)
    return timing
