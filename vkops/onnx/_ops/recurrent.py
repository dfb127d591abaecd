"""RNN, GRU and LSTM. One product serves the inputs of all steps, and the steps are unrolled."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import vkops as vk
from vkops._errors import ShapeError
from vkops._model.operators import Visit
from vkops._tensor import Tensor
from vkops.onnx._ops import activations
from vkops.onnx._ops.table import chosen, row

Activation = Callable[[Tensor], Tensor]
States = list[Tensor]

_OPS_A_STEP = 12


class _Direction(NamedTuple):
    """One direction's weights for the state, and its activations."""

    r: Tensor
    bias: Tensor | None  # of the state's product
    peepholes: Tensor | None
    functions: Sequence[Activation]
    attributes: Mapping[str, Any]


def _rnn(own: _Direction, x: Tensor, h: Tensor) -> States:
    return [own.functions[0](x + vk.linear(h, own.r, own.bias))]


def _gru(own: _Direction, x: Tensor, h: Tensor) -> States:
    (f, g), cut = own.functions, 2 * h.shape[1]
    gates, rest = slice(cut), slice(cut, None)

    def product(state: Tensor, rows: slice) -> Tensor:
        return vk.linear(state, own.r[rows], None if own.bias is None else own.bias[rows])

    update, reset = vk.split(f(x[:, gates] + product(h, gates)), 2, 1)
    if own.attributes["linear_before_reset"]:
        candidate = g(x[:, rest] + reset * product(h, rest))
    else:
        candidate = g(x[:, rest] + product(reset * h, rest))
    return [(1 - update) * candidate + update * h]


def _lstm(own: _Direction, x: Tensor, h: Tensor, c: Tensor) -> States:
    f, g, last = own.functions
    admit, emit, keep, candidate = vk.split(x + vk.linear(h, own.r, own.bias), 4, 1)

    def gate(total: Tensor, peephole: int) -> Tensor:
        return f(
            total if own.peepholes is None else total + own.peepholes.reshape(3, -1)[peephole] * c
        )

    admit = gate(admit, 0)
    c = (1 - admit if own.attributes["input_forget"] else gate(keep, 2)) * c + admit * g(candidate)
    return [gate(emit, 1) * last(c), c]


_CELLS: dict[str, tuple[Callable[..., States], tuple[str, ...]]] = {
    "RNN": (_rnn, ("Tanh",)),
    "GRU": (_gru, ("Sigmoid", "Tanh")),
    "LSTM": (_lstm, ("Sigmoid", "Tanh", "Tanh")),
}
# Each with the parameters that it takes from the op's lists.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[str, ...]]] = {
    "relu": (lambda _, x: vk.relu(x), ()),
    "tanh": (lambda _, x: vk.tanh(x), ()),
    "sigmoid": (lambda _, x: vk.sigmoid(x), ()),
    "affine": (lambda _, x, alpha=1.0, beta=0.0: x * alpha + beta, ("alpha", "beta")),
    "scaledtanh": (lambda _, x, alpha=1.0, beta=1.0: vk.tanh(x * beta) * alpha, ("alpha", "beta")),
    "leakyrelu": (activations.leaky_relu, ("alpha",)),
    "thresholdedrelu": (activations.thresholded_relu, ("alpha",)),
    "hardsigmoid": (activations.hard_sigmoid, ("alpha", "beta")),
    "elu": (activations.elu, ("alpha",)),
    "softsign": (activations.softsign, ()),
    "softplus": (activations.softplus, ()),
}


def _activations(
    visit: Visit, names: Sequence[str], attributes: Mapping[str, Any]
) -> Iterator[Activation]:
    unused = {key: list(attributes.get(f"activation_{key}", ())) for key in ("alpha", "beta")}
    for name in names:
        function, keys = chosen("activation", name.lower(), _ACTIVATIONS)
        yield functools.partial(function, visit, **{k: unused[k].pop(0) for k in keys if unused[k]})


def _clipped(function: Activation, limit: float | None) -> Activation:
    return function if limit is None else lambda x: function(vk.clip(x, -limit, limit))


@row("RNN", "GRU", "LSTM")
def recurrent(
    visit: Visit,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    c: Tensor | None = None,
    peepholes: Tensor | None = None,
    **attributes: Any,
) -> list[Tensor]:
    cell, usual = _CELLS[visit.node.op]
    ways = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
    backwards = chosen("direction", attributes["direction"], ways)
    if x.ndim != 3 or r.ndim != 3 or len(r) != len(backwards):
        raise ShapeError(f"X of shape {x.shape} and R of shape {r.shape} do not fit its direction")

    def turned(each: Tensor) -> Tensor:
        return each.swapaxes(0, 1) if attributes.get("layout") else each

    x = turned(x)
    zeros = vk.zeros((len(r), x.shape[1], r.shape[2]), x.dtype)
    firsts = [
        zeros if each is None else turned(each) for each in ([h, c] if cell is _lstm else [h])
    ]
    names = attributes.get("activations") or usual * len(backwards)
    functions, runs = _activations(visit, names, attributes), []
    for place, backward in enumerate(backwards):
        biases = [None, None] if bias is None else vk.split(bias[place], 2)
        # The limit is on the gates, and not on the cell that an LSTM's last function is given.
        limits = [attributes.get("clip")] * 2 + [None]
        own = _Direction(
            r[place],
            biases[1],
            None if peepholes is None else peepholes[place],
            [
                _clipped(each, limit)
                for limit, each in zip(limits[: len(usual)], functions, strict=False)
            ],
            attributes,
        )
        inputs, states = vk.linear(x, w[place], biases[0]), [each[place] for each in firsts]
        runs.append(
            _unrolled(visit, functools.partial(cell, own), inputs, states, lengths, backward)
        )
    sequences, *lasts = zip(*runs, strict=True)
    outputs = vk.stack(sequences, 1)
    outputs = outputs.transpose(2, 0, 1, 3) if attributes.get("layout") else outputs
    return [outputs, *(turned(vk.stack(each)) for each in lasts)]


def _unrolled(
    visit: Visit,
    cell: Callable[..., States],
    inputs: Tensor,
    states: States,
    lengths: Tensor | None,
    backward: bool,
) -> list[Tensor]:
    """The outputs of all steps, and the last states. Past its length a sequence stands still."""
    order, outputs = slice(None, None, -1 if backward else 1), []
    for _, time in zip(visit.walk.iterations(_OPS_A_STEP), range(len(inputs))[order], strict=False):
        after = cell(inputs[time], *states)
        if lengths is None:
            states = after
            outputs.append(after[0])
        else:
            active = (lengths > time)[:, None]
            states = [vk.where(active, *pair) for pair in zip(after, states, strict=True)]
            outputs.append(vk.where(active, after[0], 0))
    return [vk.stack(outputs[order]) if outputs else states[0][None][:0], *states]
