"""Inputs by name, signatures, `outputs=` and `ops=`."""

import operator
import pickle
from pathlib import Path

import litert
import numpy as np
import pytest
from model_files import Builder, one_op

import vkops as vk
from vkops.testing import Quantized, assert_matches

X = np.float32([[1, -2, 3], [4, 5, -6]])


def test_inputs_by_name(lavapipe):
    model = vk.tflite.load(one_op("SUB", [X, X]).bytes())
    for (result,) in (model(t1=X, t0=3 * X), model(3 * X, t1=X), model({"t1": X, "t0": 3 * X})):
        assert_matches(result, 2 * X)
    assert len(model.explain(t0=X, t1=X)) == 1
    for arrays, named, pattern in [
        ([X], {"t0": X}, "'t0' is given both by position and by name"),
        ([X], {"self": X}, r"no input 'self'; it has \['t0', 't1'\]"),
        ([], {"t1": X}, "but got 1, without 't0'"),
    ]:
        with pytest.raises(vk.ArgumentError, match=pattern):
            model(*arrays, **named)


def with_unknown_ops():
    """t3 = Mine(-t0, t1), and t4 is an unknown builtin of that."""
    b = Builder()
    x, y = b.input(X), b.input(X)
    mine = b.custom("Mine", [b.op("NEG", [x], "float32"), y], "float32", options={"gain": 2.0})
    b.op("SKIP_GRAM", [mine], "float32", ngram_size=3)
    return b.bytes()


def test_the_refusal_names_the_hints():
    with pytest.raises(
        vk.ModelError, match=r"SKIP_GRAM, custom op 'Mine'; .*ops=.*outputs=\['t2'\]"
    ):
        vk.tflite.load(with_unknown_ops())
    with pytest.raises(vk.ModelError, match=r"lacks: custom op 'Mine';"):
        vk.tflite.load(with_unknown_ops(), outputs=["t3"])


def test_outputs_stop_at_any_tensor(lavapipe):
    model = vk.tflite.load(with_unknown_ops(), outputs=["t2", "t0"])
    assert (list(model.inputs), list(model.outputs)) == (["t0", "t1"], ["t2", "t0"])
    assert_matches(model(X, X), [-X, X])
    assert_matches(model(X), [-X, X])
    assert list(vk.tflite.load(with_unknown_ops(), outputs="t2").outputs) == ["t2"]
    for outputs, pattern in [(["t22"], r"no tensor 't22'.*'t2'"), ([], "one or more"), (2, "list")]:
        with pytest.raises(vk.ArgumentError, match=pattern):
            vk.tflite.load(with_unknown_ops(), outputs=outputs)


def test_ops_are_supplied_with_their_attributes(lavapipe):
    ops = {
        "Mine": lambda a, b, gain: gain * a + b,
        "SKIP_GRAM": lambda x, **rest: x * rest["ngram_size"],
    }
    model = vk.tflite.load(with_unknown_ops(), ops=ops)
    assert_matches(model(X, 5 * X)[0], 9 * X)
    assert len(model.explain(X, X)) == 1
    model = vk.tflite.load(
        with_unknown_ops(), ops={"Mine": vk.add, "SKIP_GRAM": vk.abs, "NEG": vk.copy}
    )
    assert_matches(model(X, X)[0], abs(2 * X))


def test_a_supplied_op_may_read_values(lavapipe):
    ops = {"Mine": lambda a, b: np.unique(a.numpy()), "SKIP_GRAM": vk.negative}
    model = vk.tflite.load(with_unknown_ops(), ops=ops)
    assert model(X, X)[0].tolist() == [5, 4, 3, 1, -2, -6]
    assert model(0 * X + 2, X)[0].tolist() == [2]


def test_a_supplied_op_may_give_real_values_for_quantized_ones(lavapipe):
    b = Builder()
    x = b.input(Quantized(np.int8([2, 6]), vk.Quant(0.5)))
    b.custom("Shift", [x], ("int8", vk.Quant(0.25, 1)), options=b"\3\0\0\0")
    ops = {"Shift": lambda x, options: vk.dequantize(x) + options[0]}
    assert vk.tflite.load(b.bytes(), ops=ops)(*b.feeds)[0].tolist() == [17, 25]


@pytest.mark.parametrize(
    ("mine", "error", "pattern"),
    [
        (3, vk.ArgumentError, "ops maps the names"),
        (lambda a: a, vk.ModelError, "must take 2 tensors"),
        (lambda a, b: [a, b], vk.ModelError, "gives 2 results, but the file lists 1"),
        (vk.less, vk.ModelError, "gives bool here, but the file asks for float32"),
    ],
)
def test_bad_supplied_ops(mine, error, pattern):
    with pytest.raises(error, match=pattern):
        vk.tflite.load(with_unknown_ops(), ops={"Mine": mine, "SKIP_GRAM": vk.abs})


def signed():
    b = Builder()
    x, y, other, broken = b.input(X), b.input(X), b.subgraph(), b.subgraph()
    b.sign("sub", {"right": y, "left": x}, {"rest": b.op("SUB", [x, y], "float32")})
    x = other.input(X)
    ends = {"negated": other.op("NEG", [x], "float32"), "size": other.op("ABS", [x], "float32")}
    other.graph.outputs = sorted(ends.values(), reverse=True)
    other.sign("both", {"x": x}, ends)
    broken.sign("save", {}, {"done": broken.custom("FlexSave", [], "float32")})
    return b


def test_signatures(lavapipe):
    builder = signed()
    model = vk.tflite.load(builder.bytes())
    assert list(model.inputs) == ["t0", "t1"]
    assert list(model.signatures) == ["sub", "both", "save"]
    with pytest.raises(vk.ModelError, match="FlexSave"):
        model.signatures["save"]
    builder.model.signatureDefs.pop()
    builder.model.subgraphs.pop()
    interpreter = litert.load(builder.bytes())
    for name, arrays in {"sub": {"left": 3 * X, "right": X}, "both": {"x": X}}.items():
        signature, expected = (
            model.signatures[name],
            interpreter.get_signature_runner(name)(**arrays),
        )
        assert (signature.inputs.keys(), signature.outputs.keys()) == (
            arrays.keys(),
            expected.keys(),
        )
        assert_matches(signature(**arrays), [expected[key] for key in signature.outputs])
    with pytest.raises(vk.ArgumentError, match=r"no signature 'add'; it has \['sub', 'both'\]"):
        vk.tflite.load(builder.bytes(), signature="add")
    assert not vk.tflite.load(one_op("NEG", [X]).bytes()).signatures


def test_a_pickle_keeps_the_options(lavapipe):
    options = {"signature": "both", "outputs": ["negated"], "ops": {"NEG": operator.abs}}
    fresh = pickle.dumps(vk.tflite.load(signed().bytes(), **options))
    # Never make this file again: it stands for users' files.
    for data in (fresh, Path(__file__).with_name("model_with_options.pickle").read_bytes()):
        assert_matches(pickle.loads(data)(x=X), [abs(X)])
