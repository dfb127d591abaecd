"""What formats share, tried with no file format at all."""

import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import vkops as vk
from vkops._dtypes import DTYPES
from vkops._model.graph import Graph, Node, Slot
from vkops._model.model import Model
from vkops._model.operators import Operator, Visit, integers, truth
from vkops._model.shape_arithmetic import HOST_OPS, Host
from vkops._model.signatures import Signatures
from vkops._model.walk import Network
from vkops.testing import assert_matches
from vkops.testing._cases import all_cases

CASES = list(all_cases())
OPERATORS = {
    "Shape": Operator(lambda visit, x: np.int32(x.shape)),
    "Flip": Operator(lambda visit, x: visit.ops.flip(x), on_host=True),
    "Reshape": Operator(
        lambda visit, x, shape: vk.reshape(x, integers("the shape", shape)), static=(1,)
    ),
    "Scale": Operator(lambda visit, x: x * visit.node.options["by"]),
    "Add": Operator(lambda visit, a, b: visit.ops.add(a, b), on_host=True),
    "If": Operator(lambda visit, flag: visit.call(0 if truth(flag) else 1), static=(0,)),
    "Repeat": Operator(lambda visit, n, x: repeat(visit, n, x), static=(0,), passes_on=True),
    "Trim": Operator(lambda visit, x: x[: vk.sum(x > 0).item()]),
}


def repeat(visit, count, x):
    for _ in itertools.islice(visit.walk.iterations(), count.item()):
        (x,) = visit.call(0, [x])
    return x


def toy_model():
    """Reverses its input's shape and doubles it. Only the input and the output are declared."""
    ops = [("Shape", (0,)), ("Flip", (1,)), ("Reshape", (0, 2)), ("Scale", (3,))]
    nodes = [Node(i, op, operands, (i + 1,), {"by": 2}) for i, (op, operands) in enumerate(ops)]
    spec = vk.Spec((2, 3), "int32")
    slots = {index: Slot(name, spec, "i32", (1,), None) for index, name in [(0, "x"), (4, "y")]}
    return Model(Network(Graph(slots, nodes, (0,), (4,)), OPERATORS), None)


def test_a_graph_and_a_table_make_a_model(lavapipe):
    model, x = toy_model(), np.arange(8, dtype=np.int32).reshape(2, 4)
    assert model.outputs == {"y": vk.Spec((3, 2), "int32")}
    assert_matches(model(x)[0], 2 * x.reshape(4, 2))
    assert len(model.explain(x)) == 1


def enclosing_model(ops, first):
    """Its inputs are 0, of spec `first`, and a vector 1. Subgraphs may read them, and 2 = 2 * 1."""
    vector = vk.Spec((3,), "int32")
    slots = {i: Slot(f"t{i}", spec, "", (), None) for i, spec in [(0, first), (1, vector)]}
    slots[9] = Slot("y", vector, "", (), None)

    def graph(ops, inputs=()):
        nodes = [
            Node(i, op, operands, (result,), {"by": 2}, tuple(graph(*each) for each in inner))
            for i, (op, operands, result, *inner) in enumerate(ops)
        ]
        return Graph(slots, nodes, inputs, nodes[-1].results)

    return Model(Network(graph([("Scale", (1,), 2), *ops], (0, 1)), OPERATORS), None)


def test_branches_read_the_enclosing_graph(lavapipe):
    branches = ([("Add", (1, 2), 3)],), ([("Trim", (2,), 4)],)
    model = enclosing_model([("If", (0,), 9, *branches)], vk.Spec((), "bool"))
    for flag in (np.True_, vk.asarray(True)):
        assert model(flag, [1, 2, -3])[0].tolist() == [3, 6, -9]
    assert model(False, [1, 2, -3])[0].tolist() == [2, 4]
    assert model(False, [1, -2, -3])[0].tolist() == [2]


def test_a_loop_reads_the_enclosing_graph(lavapipe):
    body = [("Add", (3, 2), 4)], (3,)
    model = enclosing_model([("Repeat", (0, 1), 9, body)], vk.Spec((), "int32"))
    assert [model(count, [1, 2, 3])[0].tolist() for count in (0, 2)] == [[1, 2, 3], [5, 10, 15]]
    assert len(model.explain(2, [1, 2, 3])) == 1


def test_shape_arithmetic_imports_no_format_and_no_references():
    script = """if True:
        import sys, numpy as np
        import vkops._model.model
        from vkops._model.shape_arithmetic import HOST_OPS
        assert HOST_OPS.add(np.int32([1]), 2) == 3
        print([name for name in ("vkops.testing", "vkops.tflite") if name in sys.modules])
    """
    root = Path(vk.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True) == "[]\n"


@pytest.mark.parametrize("op", vars(HOST_OPS))
def test_the_host_gives_the_references_result_or_leaves_the_op_to_the_device(op, monkeypatch):
    monkeypatch.setattr("vkops._model.shape_arithmetic.MAX_HOST_ELEMENTS", 2**16)
    plain, answered = {dtype.name for dtype in DTYPES} - {"bfloat16"}, set()
    for case in (case for case in CASES if case.op == op and case.kind in plain):
        places = [at for at, each in enumerate(case.args) if isinstance(each, np.ndarray)]
        kwargs = {name: value for name, value in case.kwargs.items() if name != "quant"}

        def run(visit, *operands, case=case, places=places, kwargs=kwargs):
            args = list(
                (dict(enumerate(case.args)) | dict(zip(places, operands, strict=True))).values()
            )
            return getattr(visit.ops, op)(*args, **kwargs)

        expected = case.expected()
        expected = expected if isinstance(expected, list) else [expected]
        node = Node(0, op, tuple(places), tuple(range(9, 9 + len(expected))), {})
        visit = Visit(node, {}, vk, [case.args[at] for at in places], None, {})
        found = Host(Signatures({})).results(Operator(run, on_host=True), visit)
        if found is not None:
            answered.add(case.kind)
            assert_matches(found, expected, **case.tolerance)
    assert answered


def test_what_numpy_refuses_runs_on_the_device(lavapipe):
    op, a, b, expected = "floor_divide", [7, 7], [0, 2], [0, 3]
    spec = vk.Spec((2,), "int32")
    data = np.int32(a), np.int32(b), None
    slots = {at: Slot(f"t{at}", spec, "", (), each) for at, each in enumerate(data)}
    table = {op: Operator(lambda visit, a, b: getattr(visit.ops, op)(a, b), on_host=True)}
    model = Model(Network(Graph(slots, [Node(0, op, (0, 1), (2,), {})], (), (2,)), table), None)
    assert model()[0].tolist() == expected
