"""References of the recurrent layers, in float64, one sequence at a time.

Weights are arrays here, and activations are functions of arrays.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from vkops._dtypes import Array


def _sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(x / 2))


def rnn(
    x: Array,
    w: Array,
    r: Array,
    bias: Any = None,
    *,
    state: Any = None,
    activation: Any = np.tanh,
    **options: Any,
) -> tuple[Array, Array]:
    def step(item: Array, h: Array) -> list[Array]:
        return [activation(w @ item + r @ h + _or_zero(bias))]

    outputs, (last,) = _run(step, x, [(state, len(r))], **options)
    return outputs, last


def gru(
    x: Array,
    w: Array,
    r: Array,
    bias: Any = None,
    recurrent_bias: Any = None,
    *,
    state: Any = None,
    activations: Any = (_sigmoid, np.tanh),
    reset_after: bool = True,
    **options: Any,
) -> tuple[Array, Array]:
    def step(item: Array, h: Array) -> list[Array]:
        new = (w @ item + _or_zero(bias)).reshape(3, -1)
        old = (r @ h + _or_zero(recurrent_bias)).reshape(3, -1)
        reset, update = activations[0](new[:2] + old[:2])
        before = (r @ (reset * h) + _or_zero(recurrent_bias)).reshape(3, -1)
        candidate = activations[1](new[2] + (reset * old[2] if reset_after else before[2]))
        return [(1 - update) * candidate + update * h]

    outputs, (last,) = _run(step, x, [(state, r.shape[1])], **options)
    return outputs, last


def lstm(
    x: Array,
    w: Array,
    r: Array,
    bias: Any = None,
    *,
    state: Any = (None, None),
    activations: Any = (_sigmoid, np.tanh, np.tanh),
    peepholes: Any = (None, None, None),
    projection: Array | None = None,
    norm: Array | None = None,
    cell_clip: float | None = None,
    coupled: str | None = None,
    **options: Any,
) -> tuple[Array, tuple[Array, ...]]:
    names = [name for name in ("input", "forget", "candidate", "output") if name != coupled]
    size, sights = (
        len(r) // len(names),
        dict(zip(("input", "forget", "output"), peepholes, strict=True)),
    )

    def step(item: Array, h: Array, cell: Array) -> list[Array]:
        def gate(name: str) -> Array:
            if name == coupled:
                return 1 - gate("forget" if name == "input" else "input")
            rows = slice(names.index(name) * size, (names.index(name) + 1) * size)
            total = w[rows] @ item + r[rows] @ h + _or_zero(sights.get(name)) * cell
            if norm is not None:
                total = (total - total.mean()) / np.sqrt(total.var() + 1e-8) * norm[rows]
            total = total + (0 if bias is None else bias[rows])
            return np.asarray(activations[name == "candidate"](total))

        cell = gate("forget") * cell + gate("input") * gate("candidate")
        cell = cell if cell_clip is None else cell.clip(-cell_clip, cell_clip)
        output = gate("output") * activations[2](cell)
        return [output if projection is None else projection @ output, cell]

    outputs, lasts = _run(step, x, [(state[0], r.shape[1]), (state[1], size)], **options)
    return outputs, tuple(lasts)


def _or_zero(x: Any) -> Any:
    return 0 if x is None else x


def _run(
    step: Callable[..., list[Array]],
    x: Array,
    firsts: Sequence[tuple[Any, int]],
    lengths: Any = None,
    reverse: bool = False,
    time_major: bool = False,
) -> tuple[Array, list[Array]]:
    """`firsts` has each state's first value, if it is given, and its width."""
    sequences = (x.swapaxes(0, 1) if time_major else x).astype(np.float64)
    states = [np.zeros((len(sequences), width)) + _or_zero(first) for first, width in firsts]
    outputs = np.zeros((*sequences.shape[:2], firsts[0][1]))
    for row, sequence in enumerate(sequences):
        times = range(len(sequence))[: None if lengths is None else max(lengths[row], 0)]
        for time in reversed(times) if reverse else times:
            after = step(sequence[time], *(each[row] for each in states))
            for each, new in zip(states, after, strict=True):
                each[row] = new
            outputs[row, time] = after[0]
    outputs = outputs.swapaxes(0, 1) if time_major else outputs
    return outputs.astype(x.dtype), [each.astype(x.dtype) for each in states]
