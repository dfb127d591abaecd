"""Builtins that write by indices, whose shapes depend on values, or that are StableHLO's."""

import numpy as np
import pytest
from model_files import Builder, Const, agree, one_op

import vkops as vk

pytestmark = pytest.mark.usefixtures("lavapipe")
cases = pytest.mark.parametrize
RNG = np.random.default_rng(0)


def whole(*shape, dtype="float32"):
    """Small whole numbers, whose sums and products are exact in any order."""
    return RNG.integers(-3, 4, shape).astype(dtype)


@cases("dtype", ["float32", "int8"])
def test_scatter_nd(dtype):
    agree(
        "SCATTER_ND",
        [np.int32([[[0], [3]], [[3], [1]]]), whole(2, 2, 3, dtype=dtype), [5, 3]],
        dtype,
    )
    agree("SCATTER_ND", [np.int32([[0, 2], [4, 1], [0, 2]]), whole(3, dtype=dtype), [5, 3]], dtype)


def test_sparse_to_dense():
    agree("SPARSE_TO_DENSE", [np.int32([[0, 2], [1, 0]]), [2, 3], whole(2), 9.0], "float32")
    agree("SPARSE_TO_DENSE", [np.int32([1, 3]), [5], 1.0, 9.0], "float32")
    agree("SPARSE_TO_DENSE", [np.array(1, np.int32), [5], 1.0, 9.0], "float32")


def test_segment_sum():
    agree("SEGMENT_SUM", [whole(4, 3), [0, 0, 1, 2]])
    one_op("SEGMENT_SUM", [whole(4, 3), np.int32([0, 1, 1, 1])]).agree(fixed_shapes=False)


@cases(
    ("builtin", "dtype"),
    [
        ("UNSORTED_SEGMENT_SUM", "float32"),
        ("UNSORTED_SEGMENT_PROD", "int32"),
        ("UNSORTED_SEGMENT_MAX", "float32"),
        ("UNSORTED_SEGMENT_MIN", "int32"),
    ],
)
def test_unsorted_segments(builtin, dtype):
    agree(builtin, [whole(2, 3, 2, dtype=dtype), np.int32([[3, 0, -1], [3, 3, 1]]), 5])


def test_shapes_that_depend_on_values():
    for x in (whole(3, 4) > 0, whole(7)):
        one_op("WHERE", [x], "int64").agree(fixed_shapes=False)
    one_op("UNIQUE", [whole(20, dtype="int32")], "int32", "int32").agree(fixed_shapes=False)
    b = Builder()
    x = b.input(whole(3, 4))
    places = b.op("WHERE", [b.op("GREATER", [x, b.constant(0.0)], "bool")], "int64")
    b.op("NEG", [b.op("GATHER_ND", [x, places], "float32")], "float32")
    b.agree(fixed_shapes=False)


def test_reverse_sequence_and_lookup():
    agree("REVERSE_SEQUENCE", [whole(4, 2, 3), np.int32([4, 0, 2])], seq_dim=0, batch_dim=2)
    operands = [np.int32([7, -1, 99, 3, 4]), [-1, 3, 7], Const(whole(3, 2))]
    agree("HASHTABLE_LOOKUP", operands, "float32", "uint8")


def test_bitcast():
    x = whole(3, 2)
    for dtype in ("int32", "uint8", "int64"):
        agree("BITCAST", [x], dtype)


def test_dilate_and_reduce_window():
    agree("DILATE", [whole(2, 3, 4), [1, 3, 2], 7.0])
    for function in range(1, 5):
        geometry = (Const(np.int64(each)) for each in ([2, 3], [1, 2], [2, 1]))
        agree("REDUCE_WINDOW", [whole(4, 8), 2.0, *geometry], reduce_function=function)


@cases("builtin", ["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"])
def test_stablehlo_arithmetic(builtin):
    one_op(builtin, [whole(2, 3), whole(2, 3)]).agree()


@cases("builtin", ["STABLEHLO_AND", "STABLEHLO_SHIFT_LEFT"])
def test_stablehlo_bits(builtin):
    one_op(builtin, [whole(2, 3, dtype="int32"), whole(2, 3, dtype="int32") + 3]).agree("optimized")


@cases("index", [0, 1, -1, 7])
def test_stablehlo_case(index):
    b, x = Builder(), whole(4)
    branches = [b.subgraph() for _ in range(3)]
    for branch, builtin in zip(branches, ("NEG", "ABS", "SQUARE"), strict=True):
        branch.op(builtin, [branch.input(x)], "float32")
    operands = [b.input(np.array(index, np.int32)), b.input(x)]
    b.op("STABLEHLO_CASE", operands, "float32", branch_subgraph_indices=[1, 2, 3])
    b.agree("optimized", fixed_shapes=False)


def test_stablehlo_pad():
    edges = {"edge_padding_low": [1, -1], "edge_padding_high": [-1, 2], "interior_padding": [1, 2]}
    agree("STABLEHLO_PAD", [whole(3, 4), 7.0], **edges)


def combining(b, builtin):
    body = b.subgraph()
    pair = [body.input(np.zeros((), np.float32)) for _ in range(2)]
    body.graph.outputs = [body.op(builtin, pair, "float32") if builtin else pair[1]]
    return body.index


@cases("builtin", ["STABLEHLO_ADD", "STABLEHLO_MAXIMUM"])
def test_stablehlo_reduce_window(builtin):
    b = Builder()
    options = {"window_dimensions": [2, 3], "window_strides": [2, 1], "padding": [1, 0, -1, 2]}
    options |= {"base_dilations": [1, 2], "window_dilations": [2, 1]}
    options["body_subgraph_index"] = combining(b, builtin)
    b.op("STABLEHLO_REDUCE_WINDOW", [b.input(whole(6, 5)), b.constant(1.0)], "float32", **options)
    b.agree()


def test_stablehlo_gather():
    indices = np.int32([[[0, 0], [1, 0], [2, 1]], [[0, 1], [1, 1], [0, 9]]])
    options = {"offset_dims": [2, 3], "collapsed_slice_dims": [0], "start_index_map": [1, 0]}
    options |= {"index_vector_dim": 2, "slice_sizes": [1, 2, 2]}
    b = one_op("STABLEHLO_GATHER", [whole(3, 4, 2), indices], **options)
    b.graph.tensors[-1].shape = [2, 3, 2, 2]
    b.agree()


@cases("builtin", [None, "STABLEHLO_ADD", "STABLEHLO_MINIMUM"])
def test_stablehlo_scatter(builtin):
    b, indices = Builder(), np.int32([[[0, 2], [1, 0], [2, 1]], [[0, 1], [1, 0], [0, 9]]])
    options = {"update_window_dims": [2, 3], "inserted_window_dims": [0], "index_vector_dim": 2}
    options |= {"scatter_dims_to_operand_dims": [1, 0]}
    options["update_computation_subgraph_index"] = combining(b, builtin)
    operands = map(b.input, (whole(3, 4, 2), indices, whole(2, 3, 2, 2)))
    b.op("STABLEHLO_SCATTER", list(operands), "float32", **options)
    b.agree()


def test_a_subgraph_that_combines_otherwise_is_refused():
    b = Builder()
    options = {"window_dimensions": [2], "body_subgraph_index": combining(b, "SUB")}
    b.op("STABLEHLO_REDUCE_WINDOW", [b.input(whole(6)), b.constant(1.0)], "float32", **options)
    with pytest.raises(vk.ModelError, match=r"must be one of ADD.*not \['SUB'\]"):
        vk.tflite.load(b.bytes())
