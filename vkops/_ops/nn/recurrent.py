"""Recurrent layers. One product serves the inputs of all steps, and the steps are unrolled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

from vkops._arguments import choice, flag, real
from vkops._dtypes import FLOAT64, is_float, is_integer
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._ops.creation.basic import zeros
from vkops._ops.declared import single
from vkops._ops.decorators import op
from vkops._ops.engine import alias
from vkops._ops.linalg.matmul import linear
from vkops._ops.logic import where
from vkops._ops.manipulation.joining import split, stack
from vkops._ops.nn.activations import sigmoid, tanh
from vkops._ops.nn.norms import layer_norm
from vkops._ops.operands import as_tensor, device_of
from vkops._runtime.device import Device
from vkops._tensor import Tensor, TensorLike

Function: TypeAlias = Callable[[Tensor], Tensor]
Weights: TypeAlias = TensorLike | Function
Step: TypeAlias = Callable[..., Sequence[Tensor]]  # from a step's sums and states, the next states

_NORM_EPSILON = 1e-8


@op
def rnn(
    x: TensorLike,
    w: Weights,
    r: Weights,
    bias: TensorLike | None = None,
    *,
    state: TensorLike | None = None,
    lengths: TensorLike | None = None,
    reverse: bool = False,
    time_major: bool = False,
    activation: Function = tanh,
) -> tuple[Tensor, Tensor]:
    """Run `h = activation(x @ w.T + h @ r.T + bias)` over sequences. Gives every h, and the last.

    Args:
        x: floats of [batch, time, features], or of [time, batch, features] with `time_major`.
        w: the inputs' weights, [size, features]; or a function that gives its product with them.
            If that is float64, so is the whole layer.
        r: the state's weights, [size, size]; or a function likewise.
        bias: [size].
        state: the first h, [batch, size]; zeros by default.
        lengths: an integer for each sequence. Past it the state stands still, and outputs are 0.
        reverse: whether to run from the last step to the first. The outputs keep x's order.
        time_major: whether time is the first axis of `x` and of the outputs.
        activation: any function of a tensor.

    >>> outputs, last = vk.rnn([[[1.0], [2.0]]], [[1.0]], [[10.0]], activation=vk.relu)
    >>> outputs.tolist(), last.tolist()
    ([[[1.0], [12.0]]], [[12.0]])
    """
    layer = _Layer(single(x, device_of(w, r, state)), w, bias, 1, time_major)
    from_state = layer.product("r", r)

    def step(sums: Tensor, h: Tensor) -> list[Tensor]:
        return [activation(sums + from_state(h))]

    outputs, (last,) = layer.run(step, [layer.state(state)], lengths, reverse)
    return outputs, last


@op
def gru(
    x: TensorLike,
    w: Weights,
    r: TensorLike,
    bias: TensorLike | None = None,
    recurrent_bias: TensorLike | None = None,
    *,
    state: TensorLike | None = None,
    lengths: TensorLike | None = None,
    reverse: bool = False,
    time_major: bool = False,
    activations: Sequence[Function] = (sigmoid, tanh),
    reset_after: bool = True,
) -> tuple[Tensor, Tensor]:
    """Run a gated recurrent unit over sequences. Gives every output, and the last state.

    Weights and biases have `3 * size` rows, in PyTorch's order: the reset gate, the update gate
    and the candidate. `recurrent_bias` is added to the product with `r`. `activations` are those
    of the gates and of the candidate. The reset gate scales that product, or with
    `reset_after=False` the state before it. The other arguments are those of `rnn`.

    >>> outputs, last = vk.gru(np.ones((2, 5, 3)), np.ones((12, 3)), np.ones((12, 4)))
    >>> outputs.shape, last.shape
    ((2, 5, 4), (2, 4))
    """
    layer = _Layer(single(x, device_of(w, r, state)), w, bias, 3, time_major)
    gate, squash = _functions(activations, 2)
    cut, resets_product = 2 * layer.size, flag("reset_after", reset_after)
    matrices = split(layer.matrix("r", r), [cut])
    biases: Any = [None, None]
    if recurrent_bias is not None:
        biases = split(layer.vector("recurrent_bias", recurrent_bias, 3), [cut])

    def step(sums: Tensor, h: Tensor) -> list[Tensor]:
        reset, update = split(gate(sums[:, :cut] + linear(h, matrices[0], biases[0])), 2, 1)
        recalled = linear(h if resets_product else reset * h, matrices[1], biases[1])
        candidate = squash(sums[:, cut:] + (reset * recalled if resets_product else recalled))
        return [(1 - update) * candidate + update * h]

    outputs, (last,) = layer.run(step, [layer.state(state)], lengths, reverse)
    return outputs, last


@op
def lstm(
    x: TensorLike,
    w: Weights,
    r: Weights,
    bias: TensorLike | None = None,
    *,
    state: Sequence[TensorLike | None] = (None, None),
    lengths: TensorLike | None = None,
    reverse: bool = False,
    time_major: bool = False,
    activations: Sequence[Function] = (sigmoid, tanh, tanh),
    peepholes: Sequence[TensorLike | None] = (None, None, None),
    projection: Weights | None = None,
    norm: TensorLike | None = None,
    cell_clip: float | None = None,
    coupled: Literal["input", "forget"] | None = None,
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    """Run a long short-term memory over sequences. Gives every output, and the last `(h, cell)`.

    Weights and biases have `4 * size` rows, in PyTorch's order: the input gate, the forget gate,
    the candidate and the output gate. Arguments that are not listed are those of `rnn`.

    Args:
        state: the first h and the first cell; zeros by default.
        activations: those of the gates, of the candidate and of the cell.
        peepholes: for the input, forget and output gates, a vector by which each sees the cell.
        projection: weights that each output passes through, [outputs, size]; or a function.
        norm: weights of a layer norm on each gate's sum, which comes before the bias.
        cell_clip: keeps the cell between this and its negative.
        coupled: a gate that has no rows, as it is 1 less the other of the two.

    >>> outputs, (h, cell) = vk.lstm(np.ones((2, 5, 3)), np.ones((16, 3)), np.ones((16, 4)))
    >>> outputs.shape, cell.shape
    ((2, 5, 4), (2, 4))
    """
    gates = ["input", "forget", "candidate", "output"]
    if coupled is not None:
        gates.remove(choice("coupled", coupled, gates[:2]))
    x = single(x, device_of(w, r))
    layer = _Layer(x, w, bias if norm is None else None, len(gates), time_major)
    open_by, squash, squash_cell = _functions(activations, 3)
    if not isinstance(state, list | tuple) or len(state) != 2 or len(peepholes) != 3:
        raise ArgumentError("state must be (h, cell), and peepholes (input, forget, output)")
    limit = None if cell_clip is None else real("cell_clip", cell_clip)
    sights = {
        name: layer.vector("a peephole", each, 1)
        for name, each in zip(("input", "forget", "output"), peepholes, strict=True)
        if each is not None
    }
    norms, biases = (layer.by_gate(*each) for each in (("norm", norm), ("bias", bias)))
    project = alias if projection is None else layer.function(projection)
    width = project(layer.state(None)).shape[-1]
    from_state = layer.product("r", r, width)

    def step(sums: Tensor, h: Tensor, cell: Tensor) -> list[Tensor]:
        parts = split(sums + from_state(h), len(gates), 1)

        def total(name: str) -> Tensor:
            place = gates.index(name)
            found = parts[place] + sights[name] * cell if name in sights else parts[place]
            if norm is None:
                return found
            return layer_norm(found, norms[place], biases[place], epsilon=_NORM_EPSILON)

        first = open_by(total(gates[0]))
        if coupled is None:
            admit, keep = first, open_by(total("forget"))
        else:
            admit, keep = (1 - first, first) if coupled == "input" else (first, 1 - first)
        cell = keep * cell + admit * squash(total("candidate"))
        cell = cell if limit is None else cell.clip(-limit, limit)
        return [project(open_by(total("output")) * squash_cell(cell)), cell]

    firsts = [layer.state(state[0], width), layer.state(state[1])]
    outputs, (h, cell) = layer.run(step, firsts, lengths, reverse)
    return outputs, (h, cell)


class _Layer:
    """The inputs' share of each gate at every step, and the checks of the other operands."""

    def __init__(
        self, x: Tensor, w: Weights, bias: TensorLike | None, gates: int, time_major: bool
    ) -> None:
        if x.ndim != 3:
            raise ShapeError(f"x must be a batch of sequences of vectors, not of shape {x.shape}")
        if not is_float(x.dtype):
            raise DTypeError(f"x must hold floats, not {x.dtype}; use astype or vk.dequantize")
        self._axis, self._gates = int(not flag("time_major", time_major)), gates
        self._device = device_of(x)
        self._operand: Callable[[TensorLike, Device | None], Tensor] = single
        if callable(w):
            self._sums = w(x)
            self._operand = as_tensor if self._sums.dtype == FLOAT64 else single
            if bias is not None:
                self._sums = self._sums + self._operand(bias, self._device)
        else:
            bias = None if bias is None else single(bias, self._device)
            self._sums = linear(x, single(w, self._device), bias)
        self.size, spare = divmod(self._sums.shape[-1], gates)
        if spare:
            raise ShapeError(f"w needs {gates} gates of as many rows, not {self._sums.shape[-1]}")

    def matrix(self, name: str, given: TensorLike, width: int | None = None) -> Tensor:
        shape = self._gates * self.size, self.size if width is None else width
        return self._shaped(name, given, shape)

    def vector(self, name: str, given: TensorLike, gates: int) -> Tensor:
        return self._shaped(name, given, (gates * self.size,))

    def by_gate(self, name: str, given: TensorLike | None) -> Sequence[Tensor | None]:
        if given is None:
            return [None] * self._gates
        return split(self.vector(name, given, self._gates), self._gates)

    def function(self, weights: Weights) -> Function:
        if callable(weights):
            return weights
        matrix = self._operand(weights, self._device)
        return lambda h: linear(h, matrix)

    def product(self, name: str, weights: Weights, width: int | None = None) -> Function:
        return self.function(weights if callable(weights) else self.matrix(name, weights, width))

    def state(self, given: TensorLike | None, width: int | None = None) -> Tensor:
        shape = self._sums.shape[1 - self._axis], self.size if width is None else width
        if given is None:
            return zeros(shape, self._sums.dtype, device=self._device)
        return self._shaped("the state", given, shape)

    def run(
        self, step: Step, states: Sequence[Tensor], lengths: TensorLike | None, reverse: bool
    ) -> tuple[Tensor, Sequence[Tensor]]:
        ends = None if lengths is None else self._shaped("lengths", lengths, states[0].shape[:1])
        if ends is not None and not is_integer(ends.dtype):
            raise DTypeError(f"lengths must be integers, not {ends.dtype}")
        return unrolled(step, self._sums, states, self._axis, flag("reverse", reverse), ends)

    def _shaped(self, name: str, given: TensorLike, shape: tuple[int, ...]) -> Tensor:
        if (found := self._operand(given, self._device)).shape != shape:
            raise ShapeError(f"{name} needs shape {shape}, not {found.shape}")
        return found


def unrolled(
    step: Step,
    inputs: Tensor,
    states: Sequence[Tensor],
    axis: int,
    reverse: bool,
    lengths: Tensor | None = None,
) -> tuple[Tensor, Sequence[Tensor]]:
    """The first state after each step along `axis`, and all the states after the last."""
    order, outputs = -1 if reverse else 1, []
    for time in range(inputs.shape[axis])[::order]:
        after = step(inputs[:, time] if axis else inputs[time], *states)
        if lengths is None:
            states = after
            outputs.append(after[0])
        else:
            active = (lengths > time)[:, None]
            states = [where(active, new, old) for new, old in zip(after, states, strict=True)]
            outputs.append(where(active, after[0], 0))
    if outputs:
        return stack(outputs[::order], axis), states
    shape = *inputs.shape[:2], states[0].shape[1]
    return zeros(shape, states[0].dtype, device=device_of(inputs)), [*map(alias, states)]


def _functions(given: Sequence[Function], count: int) -> Sequence[Function]:
    if not isinstance(given, list | tuple) or len(given) != count or not all(map(callable, given)):
        raise ArgumentError(f"activations must be {count} functions, such as vk.tanh")
    return given
