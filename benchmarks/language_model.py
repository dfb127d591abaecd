"""Times SmolLM2-135M with 4-bit weights, as examples/generate.py runs it, beside ggml."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

import vkops as vk
from benchmarks.comparison import GPU_KERNELS, Row, attempt
from benchmarks.peers import Peer
from benchmarks.peers.ggml import GgmlPeer
from benchmarks.smollm2 import CONFIG, SLOTS, shapes
from examples import generate
from vkops._bench.case import Timing, measure
from vkops._bench.runner import Measurement, Runner
from vkops._dtypes import Array
from vkops.testing import Quantized

CASES = {"SmolLM2-135M int4, one token": 1, "SmolLM2-135M int4, a prompt of 32": 32}
_SLACK = 0.05  # of the largest logit, as ggml rounds activations to 8 bits


@functools.cache
def _weights() -> dict[str, Any]:
    """Each block spans all of int4, so that quantizing its real values gives its steps again."""
    rng, found = np.random.default_rng(0), dict[str, Any]()
    for name, shape in shapes().items():
        found[name] = np.ones(shape, np.float32)
        if len(shape) == 2:
            steps = rng.integers(-7, 8, shape, np.int8)
            steps[:, :: generate.BLOCK], steps[:, 1 :: generate.BLOCK] = -8, 7
            scales = np.full((shape[0], shape[1] // generate.BLOCK), 2.0**-8)
            found[name] = Quantized(steps.astype("int4"), vk.Quant(scales, 0, 1, generate.BLOCK))
    return found


@functools.cache
def _llama(device: vk.Device) -> generate.Llama:
    real = {
        name: w.real().astype(np.float16) if isinstance(w, Quantized) else w
        for name, w in _weights().items()
    }
    with device:
        return generate.Llama(CONFIG, real, "int4")


def _time(device: vk.Device, tokens: Array, budget: float) -> tuple[Timing, Array, Array]:
    """The time of a call, and the likeliest tokens' logits and numbers."""
    llama, positions = _llama(device), np.arange(SLOTS - len(tokens), SLOTS, dtype=np.int32)
    with device:
        inputs = vk.asarray(tokens), vk.asarray(positions), llama.new_cache(SLOTS)
        timing, best = measure(lambda: llama.candidates(*inputs), budget, device.synchronize)
    return timing, best.values.numpy(), best.indices.numpy()


def compare(runner: Runner, peers: Mapping[str, Peer], as_gpu: Runner | None, name: str) -> Row:
    """The two libraries check each other."""
    tokens = np.arange(CASES[name], dtype=np.int32) * 97 + 11
    timing, logits, likeliest = _time(runner.device, tokens, runner.budget)
    row = Row(Measurement("models", name, timing))

    def checked(timing: Timing, found: Array) -> Timing:
        if not np.abs(found - logits).max() <= _SLACK * np.abs(logits).max():
            raise AssertionError("wrong result: its logits differ")
        return timing

    def on_ggml(peer: GgmlPeer) -> Timing:
        timing, found = peer.time_llama(_weights(), tokens, runner.budget)
        return checked(timing, found[likeliest])

    if isinstance(ggml := peers.get("ggml"), GgmlPeer):
        row.peers["ggml"] = attempt(lambda: on_ggml(ggml))
    if as_gpu:
        timed = functools.partial(_time, as_gpu.device, tokens, runner.budget)
        row.peers[GPU_KERNELS] = attempt(lambda: checked(*timed()[:2]))
    return row
