"""RNN, GRU and LSTM."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import vkops as vk
from vkops._dtypes import FLOAT64
from vkops._errors import ShapeError
from vkops._model.operators import Visit
from vkops._tensor import Tensor
from vkops.onnx._ops.elementwise import (
    elu,
    hard_sigmoid,
    leaky_relu,
    softplus,
    softsign,
    thresholded_relu,
)
from vkops.onnx._ops.table import Sizes, along, chosen, lined_up, row

Activation = Callable[[Tensor], Tensor]

# Each layer's usual activations, and the place of each of its gates among the file's.
_LAYERS = {
    "RNN": (("Tanh",), [0]),
    "GRU": (("Sigmoid", "Tanh"), [1, 0, 2]),
    "LSTM": (("Sigmoid", "Tanh", "Tanh"), [0, 2, 3, 1]),
}

# Each with the parameters that it takes from the op's lists.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[str, ...]]] = {
    "relu": (lambda _, x: vk.relu(x), ()),
    "tanh": (lambda _, x: vk.tanh(x), ()),
    "sigmoid": (lambda _, x: vk.sigmoid(x), ()),
    "affine": (lambda _, x, alpha=1.0, beta=0.0: x * alpha + beta, ("alpha", "beta")),
    "scaledtanh": (lambda _, x, alpha=1.0, beta=1.0: vk.tanh(x * beta) * alpha, ("alpha", "beta")),
    "leakyrelu": (leaky_relu, ("alpha",)),
    "thresholdedrelu": (thresholded_relu, ("alpha",)),
    "hardsigmoid": (hard_sigmoid, ("alpha", "beta")),
    "elu": (elu, ("alpha",)),
    "softsign": (softsign, ()),
    "softplus": (softplus, ()),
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


def _in_its_dtype(x: Tensor, weights: Tensor) -> Any:
    """A layer takes float64 as float32, but follows the dtype of a product that it is handed."""
    return (lambda _: vk.linear(x, weights)) if x.dtype == FLOAT64 else weights


@row("RNN", "GRU", "LSTM")
def recurrent(
    visit: Visit,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    *optional: Tensor | None,
    **attributes: Any,
) -> list[Tensor]:
    def products(way: int, by_gate: Activation) -> list[Any]:
        return [_in_its_dtype(x, by_gate(w[way])), by_gate(r[way])]

    return layers(visit, visit.node.op, x, r.shape, products, optional, attributes)


def layers(
    visit: Visit,
    op: str,
    x: Tensor,
    r_shape: Sizes,
    products: Callable[[int, Activation], Sequence[Any]],
    optional: Sequence[Tensor | None],
    attributes: Mapping[str, Any],
) -> list[Tensor]:
    """`products` gives a direction's weights for the input and the state, or functions for them.

    It is handed a function that puts rows in the order of vkops's gates.
    """
    bias, lengths, h, c, peepholes = (*optional, None, None, None, None, None)[:5]
    ways = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
    backwards = chosen("direction", attributes["direction"], ways)
    if x.ndim != 3 or len(r_shape) != 3 or r_shape[0] != len(backwards):
        raise ShapeError(f"X of shape {x.shape} and R of shape {r_shape} do not fit its direction")
    (usual, order), batch_first = _LAYERS[op], int(bool(attributes.get("layout")))
    if attributes.get("input_forget"):
        order = [0, 3, 1]
    names = attributes.get("activations") or usual * len(backwards)
    unused = _activations(visit, names, attributes)
    runs: list[Sequence[Tensor]] = []
    # The limit is on the gates, and not on the cell that an LSTM's last function is given.
    limits = [attributes.get("clip"), attributes.get("clip"), None][: len(usual)]

    def by_gate(rows: Tensor) -> Tensor:
        gates = vk.split(rows, len(rows) // r_shape[2])
        return vk.concatenate([gates[place] for place in order])

    for way, backward in enumerate(backwards):
        visit.will_unroll(x.shape[batch_first])
        functions = [_clipped(each, limit) for limit, each in zip(limits, unused, strict=False)]
        states = [each if each is None else each[along(batch_first, way)] for each in (h, c)]
        biases = [] if bias is None else list(map(by_gate, vk.split(bias[way], 2)))
        summed = biases[0] + biases[1] if biases else None
        from_input, from_state = products(way, by_gate)
        operands = x, from_input, from_state
        options: Any = {"lengths": lengths, "reverse": backward, "time_major": not batch_first}
        if op == "RNN":
            runs.append(
                vk.rnn(*operands, summed, state=states[0], activation=functions[0], **options)
            )
        elif op == "GRU":
            options["reset_after"] = bool(attributes["linear_before_reset"])
            runs.append(
                vk.gru(*operands, *biases, state=states[0], activations=functions, **options)
            )
        else:
            if peepholes is not None:
                admit, emit, keep = vk.split(peepholes[way], 3)
                options["peepholes"] = admit, keep, emit
            options["coupled"] = "forget" if attributes["input_forget"] else None
            outputs, ends = vk.lstm(
                *operands, summed, state=states, activations=functions, **options
            )
            runs.append((outputs, *ends))
    sequences, *by_state = zip(*runs, strict=True)
    lasts = [vk.stack(each, batch_first) for each in by_state]
    if lengths is not None:  # an empty sequence ends in zeros, and not in its first state
        lasts = [vk.where(lined_up(lengths > 0, 1 - batch_first, 3), each, 0) for each in lasts]
    return [vk.stack(sequences, 1 + batch_first), *lasts]
