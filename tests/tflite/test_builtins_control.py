"""Branches, loops, variables, and shapes that depend on values."""

import copy
import pickle

import litert
import numpy as np
import pytest
from model_files import Builder, one_op

import vkops as vk
from vkops._model import parts, resizing
from vkops.testing import assert_matches

X = np.float32([[1, -2, 3], [4, 5, -6]])


def same_as_litert(builder, *calls):
    """Call one model and one interpreter with each list of arguments in turn."""
    model, interpreter = vk.tflite.load(builder.bytes()), litert.load(builder.bytes())
    for arrays in calls:
        assert_matches(model(*arrays), litert.invoke(interpreter, arrays))
    return model


def branching(condition):
    """-x if `condition(builder, x)`, and else x over itself, which has another shape."""
    b = Builder()
    then, otherwise, x = b.subgraph(), b.subgraph(), b.input(X)
    then.op("NEG", [then.input(X)], "float32")
    otherwise.op("CONCATENATION", [otherwise.input(X)] * 2, "float32")
    y = b.op("IF", [condition(b, x), x], "float32", then_subgraph_index=1, else_subgraph_index=2)
    b.op("ADD", [y, b.constant(1.0)], "float32")
    return b


def is_positive(b, x):
    return b.op(
        "GREATER", [b.op("SUM", [x, b.constant([0, 1])], "float32"), b.constant(0.0)], "bool"
    )


def test_a_branch_on_values_takes_a_trace_for_each_way(driver, traces):
    model = same_as_litert(branching(is_positive), [X], [-X], [2 * X], [-3 * X])
    assert len(traces) == 3
    assert [each.op for each in model.explain(X)][-1] == "op 0 (NEG) > op 3 (ADD)"
    with pytest.raises(vk.ArgumentError, match=r"op 2 \(IF\): .*outside vk.compile"):
        vk.compile(lambda x: model(x))(X)
    assert "must wait" in vk.validate(model, X).reason


def test_a_branch_on_a_shape_is_decided_while_compiling(lavapipe, traces):
    def is_tall(b, x):
        rows = b.op("GATHER", [b.op("SHAPE", [x], "int32", out_type=2), b.constant(0)], "int32")
        return b.op("GREATER", [rows, b.constant(2)], "bool")

    model = same_as_litert(branching(is_tall), [X])
    assert list(model.outputs.values()) == [vk.Spec((4, 3), "float32")]
    assert len(traces) == 1
    assert_matches(vk.compile(lambda x: model(x)[0])(X.T), 1 - X.T)


def test_a_condition_may_be_an_input(lavapipe):
    builder = branching(lambda b, x: b.input(np.array(True)))
    model = same_as_litert(builder, [X, np.array(True)], [X, np.array(False)])
    assert_matches(model(X, vk.asarray(True))[0], 1 - X)


def looping(goes_on, step="ADD"):
    """Carries (i, x), from (0, input) to (i + 1, step(x, x)) while `goes_on(builder, i, x)`."""
    b, zero = Builder(), np.array(0, np.int32)
    cond, body = b.subgraph(), b.subgraph()
    goes_on(cond, cond.input(zero), cond.input(X))
    i, x = body.input(zero), body.input(X)
    following = body.op("ADD", [i, body.constant(1)], "int32"), body.op(step, [x, x], "float32")
    body.graph.outputs = list(following)
    start = [b.constant(0), b.input(X)]
    b.op("WHILE", start, "int32", "float32", cond_subgraph_index=1, body_subgraph_index=2)
    return b


def counted(rounds):
    return lambda b, i, x: b.op("LESS", [i, b.constant(rounds)], "bool")


def is_small(b, i, x):
    most = b.op("REDUCE_MAX", [x, b.constant([0, 1])], "float32")
    b.op("LESS", [most, b.constant(1e6)], "bool")


@pytest.mark.parametrize("step", ["ADD", "CONCATENATION"])
def test_a_counted_loop_is_unrolled(lavapipe, traces, step):
    model = same_as_litert(looping(counted(3), step), [X], [-X])
    assert len(traces) == 1
    assert vk.validate(model, X).output == tuple(model.outputs.values())


def test_a_loop_on_values_reuses_its_traces(driver, traces):
    same_as_litert(looping(is_small), [X], [X / 1000], [X * 1e6])
    assert len(traces) == 3  # the start, the condition and the body


def test_a_long_loop_runs_round_by_round(lavapipe, traces, monkeypatch):
    monkeypatch.setattr(parts.Walk.__init__, "__defaults__", (20,))
    same_as_litert(looping(counted(100), "MAXIMUM"), [X])
    assert len(traces) == 3


def test_an_endless_loop_is_stopped(lavapipe, monkeypatch):
    monkeypatch.setattr(parts.Walk.__init__, "__defaults__", (20,))
    monkeypatch.setattr(parts, "MAX_ITERATIONS", 50)
    model = vk.tflite.load(looping(lambda b, i, x: b.op("EQUAL", [i, i], "bool")).bytes())
    with pytest.raises(vk.LimitError, match=r"op 0 \(WHILE\): loops took over 50 rounds"):
        model(X)


def test_a_shape_or_k_may_be_an_input(lavapipe, traces):
    shapes = [np.int32(shape) for shape in ([3, 2], [-1, 1], [3, 2])]
    model = same_as_litert(one_op("RESHAPE", [X, shapes[0]]), *([X, shape] for shape in shapes))
    assert len(traces) == 1  # the second shape has a template
    assert model(X, vk.asarray([1, 6]))[0].shape == (1, 6)
    assert vk.compile(lambda x: model(x, [6, 1])[0])(X).shape == (6, 1)
    with pytest.raises(vk.ShapeError, match=r"op 0 \(RESHAPE\)"):
        model(X, [4, 2])
    counts = [np.array(k, np.int32) for k in (2, 1)]
    same_as_litert(one_op("TOPK_V2", [X, counts[0]], "float32", "int32"), *([X, k] for k in counts))


def test_traces_go_by_the_sizes_and_are_bounded(lavapipe, traces, monkeypatch):
    b, mask = Builder(), np.ones(40, np.int32)
    count = b.op("SUM", [b.input(mask), b.constant([0])], "int32", keep_dims=True)
    b.op("NEG", [b.op("FILL", [count, b.input(np.array(2, np.float32))], "float32")], "float32")
    monkeypatch.setattr(parts, "MAX_TRACES", 3)
    monkeypatch.setattr(resizing, "_TRIES", 0)
    masks = [np.roll(np.int32(np.arange(40) < n), by) for n in range(5) for by in (0, 7)]
    model = same_as_litert(b, *([each, b.feeds[1]] for each in masks))
    assert len(traces) == 1 + 5
    assert max(map(len, model._parts.values())) == 3


def accumulating():
    """`add` adds to a total, from X on, and gives minus the earlier one; `peek` reads it."""
    b = Builder()
    setup, peek = b.subgraph(), b.subgraph()
    setup.op("ASSIGN_VARIABLE", [setup.handle("total"), setup.constant(X)])
    for graph in (b, peek):
        graph.op("CALL_ONCE", [], init_subgraph_index=setup.index)
    x, handle = b.input(X), b.handle("total")
    earlier = b.op("READ_VARIABLE", [handle], "float32")
    b.op("ASSIGN_VARIABLE", [handle, b.op("ADD", [earlier, x], "float32")])
    b.sign("add", {"x": x}, {"earlier": b.op("NEG", [earlier], "float32")})
    total = peek.op("READ_VARIABLE", [peek.handle("total")], "float32")
    peek.sign("peek", {}, {"total": peek.op("ABS", [total], "float32")})
    return b


def test_variables_carry_from_call_to_call(driver, traces):
    model = same_as_litert(accumulating(), [X], [2 * X], [X])
    assert len(traces) == 2  # the setup, and the graph
    assert model.explain(X)
    assert_matches(model(X)[0], -5 * X)
    model.reset()
    assert_matches(model(X)[0], -X)


def test_signatures_share_their_state(lavapipe):
    model = vk.tflite.load(accumulating().bytes())
    add, peek = model.signatures["add"], model.signatures["peek"]
    add(x=X)
    model(X)
    assert_matches(peek()[0], abs(3 * X))
    for other in (pickle.loads(pickle.dumps(peek)), copy.deepcopy(peek)):
        assert_matches(other()[0], abs(X))
    add.reset()
    assert_matches(peek()[0], abs(X))


def test_state_survives_a_bad_call_and_follows_the_device(lavapipe, swiftshader):
    model = vk.tflite.load(accumulating().bytes(), outputs=["t2"])
    model(vk.asarray(X, device=lavapipe))
    with pytest.raises(vk.ShapeError):
        model(X.T)
    with pytest.raises(vk.ArgumentError, match="keeps state"):
        vk.compile(lambda x: model(x))(X)
    assert vk.validate(model, X).output == (vk.Spec(X.shape, "float32"),)
    assert_matches(model(vk.asarray(X, device=swiftshader))[0], 2 * X)


def test_a_variable_may_be_set_in_a_branch_that_waits(lavapipe):
    b = accumulating()
    outer, inner, idle = b.subgraph(), b.subgraph(), b.subgraph()
    inner.op("ASSIGN_VARIABLE", [inner.handle("total"), inner.input(X)])
    idle.input(X)
    x, handle = outer.input(X), outer.handle("total")
    doubled = outer.op("ADD", [outer.op("READ_VARIABLE", [handle], "float32")] * 2, "float32")
    outer.op("ASSIGN_VARIABLE", [handle, doubled])
    branches = {"then_subgraph_index": inner.index, "else_subgraph_index": idle.index}
    outer.op("IF", [is_positive(outer, x), x], **branches)
    outputs, branches["then_subgraph_index"] = b.graph.outputs, outer.index
    b.op("IF", [b.constant(np.array(True)), b.graph.inputs[0]], **branches)
    b.graph.outputs = outputs
    model = vk.tflite.load(b.bytes())
    totals = [model(x)[0] for x in (-2 * X, 3 * X, X)]
    assert_matches(totals, [-X, 2 * X, -3 * X])


def test_a_composite_runs_its_decomposition(lavapipe):
    b = Builder()
    inner = b.subgraph()
    inner.op("MUL", [inner.input(X), inner.input(X)], "float32")
    b.composite("mine.product", inner, [b.input(X), b.constant(X)], "float32", gain=3)
    assert_matches(b.agree()[0], X * X)
    supplied = {"mine.product": lambda a, b, gain: gain * a + b}
    assert_matches(vk.tflite.load(b.bytes(), ops=supplied)(X)[0], 4 * X)


def chain(depth, width, last=None):
    """Each subgraph calls the next one `width` times. The deepest calls `last`, if any."""
    graphs = [Builder()]
    graphs += [graphs[0].subgraph() for _ in range(depth)]
    for graph, called in zip(graphs, [*graphs[1:], last and graphs[last]], strict=True):
        x = graph.op("NEG", [graph.input(X)], "float32")
        for _ in range(width if called else 0):
            x = graph.composite("call", called, [x], "float32")
    return graphs[0]


@pytest.mark.parametrize(
    ("builder", "pattern"),
    [
        (chain(1, 1, last=1), "cycle through subgraph 1"),
        (chain(3, 1, last=1), "cycle through subgraph 1"),
        (chain(500, 1), "nested over 32 deep"),
        (chain(30, 2), "unfold to over 131,072 ops"),
    ],
)
def test_recursion_is_refused(builder, pattern):
    with pytest.raises(vk.ModelError, match=pattern):
        vk.tflite.load(builder.bytes())


def test_the_deepest_nesting_runs(lavapipe):
    assert_matches(vk.tflite.load(chain(32, 1).bytes())(X)[0], -X)


@pytest.mark.parametrize(
    ("change", "pattern"),
    [
        ("loop.builtinOptions.bodySubgraphIndex = 7", "subgraph index 7 is out of range"),
        ("loop.builtinOptions.bodySubgraphIndex = 0", "cycle through subgraph 0"),
        ("loop.inputs.pop()", "takes 2 inputs, not 1"),
        ("loop.inputs.reverse()", "float32 here, but the file asks for int32"),
        ("cond.outputs = [0, 1]", "2 outputs"),
        ("cond.outputs = [1]", "a condition is one value"),
        ("body.tensors[2].buffer = 99", "tensor 2 of subgraph 2: buffer index 99"),
    ],
)
def test_a_damaged_loop_is_refused(change, pattern):
    builder = looping(counted(3))
    main, cond, body = builder.model.subgraphs
    exec(change, {"loop": main.operators[0], "cond": cond, "body": body})
    with pytest.raises(vk.ModelError, match=pattern):
        vk.tflite.load(builder.bytes())
