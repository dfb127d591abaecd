"""The recurrent layers. tests/onnx and tests/tflite also hold them to those formats' runtimes."""

import numpy as np
import pytest
from harness import check, refused

import vkops as vk
from vkops.testing import assert_matches, reference

cases = pytest.mark.parametrize
CLOSE = {"atol": 1e-5}
GATES = {"rnn": 1, "gru": 3, "lstm": 4}


def draw(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def layer(gates, width=4):
    """Two sequences of three steps and five features, and weights for four cells."""
    return draw(2, 3, 5), draw(4 * gates, 5), draw(4 * gates, width), draw(4 * gates)


@cases("op", GATES)
@cases("way", [{}, {"reverse": True}, {"lengths": [3, 1]}, {"reverse": True, "lengths": [0, 2]}])
def test_directions_and_lengths(lavapipe, op, way):
    x, *weights = layer(GATES[op])
    state = (draw(2, 4), -draw(2, 4)) if op == "lstm" else draw(2, 4)
    check(lavapipe, op, x, *weights, tolerance=CLOSE, **way)
    check(
        lavapipe,
        op,
        x.swapaxes(0, 1),
        *weights,
        time_major=True,
        state=state,
        tolerance=CLOSE,
        **way,
    )


@cases("reset_after", [True, False])
def test_where_a_gru_resets(lavapipe, reset_after):
    check(lavapipe, "gru", *layer(3), -draw(12), reset_after=reset_after, tolerance=CLOSE)


@cases(
    ("gates", "width", "options"),
    [
        (4, 4, {"peepholes": (draw(4), None, -draw(4)), "cell_clip": 0.2}),
        (4, 3, {"projection": draw(3, 4), "norm": -draw(16)}),
        (3, 4, {"coupled": "input", "peepholes": tuple(draw(3, 4))}),
        (3, 4, {"coupled": "forget"}),
    ],
)
def test_the_forms_of_an_lstm(lavapipe, gates, width, options):
    check(lavapipe, "lstm", *layer(gates, width), tolerance=CLOSE, **options)


def test_one_step_has_pytorchs_order_of_gates(lavapipe):
    def opened(value):
        return 1 / (1 + np.exp(-value))

    x, bias, last = np.zeros((1, 1, 1), np.float32), np.float32([1, 2, 3, 4]), [[0.5]]
    _, (h, cell) = vk.lstm(x, np.zeros((4, 1)), np.zeros((4, 1)), bias, state=(None, last))
    assert cell.item() == pytest.approx(opened(2) * 0.5 + opened(1) * np.tanh(3))
    assert h.item() == pytest.approx(opened(4) * np.tanh(cell.item()))
    _, h = vk.gru(x, np.zeros((3, 1)), np.ones((3, 1)), bias[:3] - 2, state=last)
    candidate = np.tanh(1 + opened(-0.5) * 0.5)
    assert h.item() == pytest.approx((1 - opened(0.5)) * candidate + opened(0.5) * 0.5)


def test_functions_stand_for_weights_and_it_compiles(lavapipe):
    x, w, r, bias = layer(4)
    run = vk.compile(lambda x: vk.lstm(x, lambda x: x @ w.T, lambda h: h @ r.T, bias))
    assert_matches(run(x), reference.lstm(x, w, r, bias), **CLOSE)


def test_no_steps(lavapipe):
    x, *weights = layer(3)
    check(lavapipe, "gru", x[:, :0], *weights, state=draw(2, 4))


def test_bad_arguments(lavapipe):
    x, w, r, _ = layer(4)
    refused(vk.ShapeError, "batch of sequences", "lstm", x[0], w, r)
    refused(vk.DTypeError, "floats", "lstm", x.astype(np.int8), w, r)
    refused(vk.ShapeError, "3 gates", "gru", x, w, r)
    refused(vk.ShapeError, r"r needs shape \(16, 4\)", "lstm", x, w, r.T)
    refused(vk.ArgumentError, r"\(h, cell\)", "lstm", x, w, r, state=draw(2, 4))
    refused(vk.ShapeError, "lengths needs", "lstm", x, w, r, lengths=[1])
    refused(vk.ArgumentError, "3 functions", "lstm", x, w, r, activations=["tanh"] * 3)
