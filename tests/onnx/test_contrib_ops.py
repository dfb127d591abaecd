"""The ops that ONNX Runtime adds, one at a time, against it."""

import numpy as np
import pytest
from onnx_files import assert_as_runtime, bytes_of, floats, one_op, runtimes_results

import vkops as vk

F, I32 = np.float32, np.int32
cases = pytest.mark.parametrize
pytestmark = pytest.mark.usefixtures("lavapipe")


def contrib(op, operands, results=1, given=1, **attributes):
    """Its first operands are `given` in the call, and the rest are constants."""
    model = one_op(op, operands[:given], operands[given:], results, **attributes)
    model.graph.node[0].domain = "com.microsoft"
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


def agrees(op, operands, results=1, given=1, **attributes):
    assert_as_runtime(contrib(op, operands, results, given, **attributes), *operands[:given])


def varied(count, *shape):
    return list(floats(count, *shape))


def turns(pairs):
    angles = np.arange(40)[:, None] * 0.7 ** np.arange(pairs)
    return [np.cos(angles, dtype=F), np.sin(angles, dtype=F)]


@cases(
    ("op", "more", "attributes"),
    [
        ("Gelu", [], {}),
        ("BiasGelu", [floats(5)], {}),
        ("FastGelu", [], {}),
        ("FastGelu", [floats(5)], {}),
        ("QuickGelu", [], {}),
        ("QuickGelu", [], {"alpha": 1.0}),
    ],
)
def test_activations(op, more, attributes):
    agrees(op, [3 * floats(2, 3, 5), *more], **attributes)


@cases("op", ["LayerNormalization", "SimplifiedLayerNormalization"])
@cases("axis", [-1, 1])
def test_norms_of_an_old_opset(op, axis):
    x = floats(2, 3, 8)
    assert_as_runtime(one_op(op, [x], [floats(*x.shape[axis:])], opset=11, axis=axis), x)


@cases("skipped", [(2, 3, 8), (1, 3, 8), (3, 8)], ids=str)
@cases(("op", "vectors"), [("", 1), ("", 3), ("Simplified", 1), ("Simplified", 2)])
def test_skip_norms(op, vectors, skipped):
    operands = [floats(2, 3, 8), 2 - floats(*skipped), *varied(vectors, 8)]
    model = contrib(f"Skip{op}LayerNormalization", operands, 4, epsilon=0.1)
    model.graph.node[0].output[1:3] = "", ""
    del model.graph.output[1:3]
    assert_as_runtime(model, operands[0])


IDS, MASK = I32([[3, 0, 9], [1, 1, 4]]), I32([[1, 1, 1], [1, 1, 0]])


@cases("segments", [False, True])
@cases("rest", [[], [MASK], [None, I32([[2, 0, 5]])], [MASK, IDS // 2]], ids=len)
def test_embedding_norm(segments, rest):
    tables = [floats(10, 8), floats(6, 8), floats(2, 8) if segments else None]
    operands = [IDS, IDS % 2 if segments else None, *tables, *varied(2, 8), *rest]
    agrees("EmbedLayerNormalization", operands, 3)


@cases("segments", [False, True])
def test_quantized_embedding_norm(segments):
    stored = [bytes_of("uint8", *shape) for shape in ((10, 8), (6, 8), (2, 8), (8,), (1, 8))]
    stored[4] = stored[4][0]
    scales, zeros = list(F([0.1, 0.2, 0.05, 0.01, 0.02])), list(np.uint8([3, 128, 90, 100, 200]))
    if not segments:
        stored[2] = scales[2] = zeros[2] = None
    operands = [IDS, IDS % 2 if segments else None, *stored, MASK, *scales, *zeros]
    agrees("QEmbedLayerNormalization", operands, 2)


@cases("flags", ["", "A", "B", "A B", "BatchA", "BatchB", "A BatchA BatchB"])
def test_fused_matmul(flags):
    attributes = {f"trans{name}": 1 for name in flags.split()}
    agrees("FusedMatMul", varied(2, 3, 3, 3, 3), given=2, alpha=0.5, **attributes)


@cases(
    ("name", "numbers"),
    [
        ("Relu", []),
        ("Tanh", []),
        ("LeakyRelu", [0.2]),
        ("HardSigmoid", [0.3, 0.4]),
        ("Clip", [-1, 2]),
    ],
)
def test_fused_activations(name, numbers):
    stated = {"activation_params": F(numbers).tolist()} if numbers else {}
    operands = [floats(1, 4, 5, 6), floats(6, 2, 3, 3), floats(6), floats(1, 6, 5, 6)]
    for count in 2, 4:
        agrees("FusedConv", operands[:count], activation=name, group=2, pads=[1] * 4, **stated)
    if name != "Clip":
        stated = dict(zip(("activation_alpha", "activation_beta"), numbers, strict=False))
        agrees("FusedGemm", [floats(3, 4), floats(4, 5), floats(5)], activation=name, **stated)


def quantized_weights(shape, per_column):
    """uint8, as ONNX Runtime's products with int8 saturate on some CPUs."""
    own = (*shape[:-2], shape[-1])[: len(shape) - 2 + per_column]
    scale = np.asarray(0.004 + 0.001 * np.abs(floats(*own, 1)[..., 0]), F)
    return (
        bytes_of("uint8", *shape),
        scale,
        np.asarray(120 + bytes_of("uint8", *own, 1)[..., 0] % 16),
    )


@cases("per_column", [False, True])
def test_products_that_scale(per_column):
    w, scale, zero = quantized_weights((16, 6), per_column)
    for rest in [], [zero], [zero, floats(6)]:
        agrees("DynamicQuantizeMatMul", [floats(2, 3, 16), w, scale, *rest])
    x = bytes_of("uint8", 2, 3, 16)
    agrees("MatMulIntegerToFloat", [x, w, F(0.01), scale, np.uint8(130), zero, floats(6)])
    agrees("MatMulIntegerToFloat", [x, w, F(0.0001), scale])


@cases(("direction", "per_column"), [("forward", False), ("bidirectional", True)])
def test_dynamic_lstm(direction, per_column):
    ways = 1 + (direction == "bidirectional")
    w, w_scale, w_zero = quantized_weights((ways, 5, 16), per_column)
    r, r_scale, r_zero = quantized_weights((ways, 4, 16), per_column)
    if per_column:  # ONNX Runtime takes only one zero point
        w_zero, r_zero = np.full_like(w_zero, 125), np.full_like(r_zero, 131)
    states = [floats(ways, 32), None, *varied(2, ways, 1, 4), None]
    operands = [floats(3, 1, 5), w, r, *states, w_scale, w_zero, r_scale, r_zero]
    agrees("DynamicQuantizeLSTM", operands, 3, hidden_size=4, direction=direction)


@cases("bits", [2, 4, 8])
@cases("has_zeros", [False, True])
def test_rows_packed_in_bytes(bits, has_zeros):
    zeros = [bytes_of("uint8", 5, -(-3 * bits // 8))] * has_zeros
    operands = [bytes_of("uint8", 5, 48 * bits // 8), np.array([[4, -1, 0]]), floats(5, 3), *zeros]
    agrees("GatherBlockQuantized", operands, given=0, bits=bits, block_size=16)


KEY_MASKS = {
    "none": None,
    "lengths": I32([5, 2]),
    "ends and starts": I32([5, 4, 1, 0]),
    "keys": I32([[1, 0, 1, 1, 1], [1, 1, 0, 0, 1]]),
    "pairs": I32(floats(2, 5, 5) > -0.5) | np.eye(5, dtype=I32),
}


@cases("mask", KEY_MASKS)
def test_attention(mask):
    operands = [floats(2, 5, 12), floats(12, 40) / 3, floats(40), KEY_MASKS[mask]]
    sizes = {"num_heads": 2, "qkv_hidden_sizes": [16, 16, 8]}
    agrees("Attention", operands, **sizes)
    agrees("Attention", [*operands, None, floats(1, 2, 5, 5)], scale=0.3, **sizes)
    agrees("Attention", operands, mask_filter_value=-2.0, **sizes)


@cases("unidirectional", [0, 1])
def test_attention_after_a_past(unidirectional):
    mask, past = KEY_MASKS["keys"], floats(2, 2, 2, 3, 4)
    heads = {"num_heads": 2, "unidirectional": unidirectional}
    agrees("Attention", [floats(2, 2, 8), floats(8, 24), floats(24), mask, past], 2, **heads)
    w, scale, zero = quantized_weights((8, 24), per_column=True)
    x = bytes_of("uint8", 2, 2, 8)
    agrees(
        "QAttention",
        [x, w, floats(24), F(0.01), scale, mask, np.uint8(128), zero, past],
        2,
        **heads,
    )


@cases("mask", ["none", "lengths", "keys"])
@cases("unidirectional", [0, 1])
def test_multi_head_attention(mask, unidirectional):
    q, mask, heads = (
        floats(2, 3, 8),
        KEY_MASKS[mask],
        {"num_heads": 2, "unidirectional": unidirectional},
    )
    agrees("MultiHeadAttention", [q, floats(2, 5, 8), floats(2, 5, 12), floats(28), mask], **heads)
    agrees("MultiHeadAttention", [q, *varied(2, 2, 2, 5, 4), floats(24), mask], **heads)
    past = varied(2, 2, 2, 2, 4)
    operands = [*varied(3, 2, 3, 8), None, mask, floats(2, 1, 3, 5), *past]
    agrees("MultiHeadAttention", operands, 3, **heads)


def test_multi_head_attention_takes_packed_heads():
    """ONNX Runtime has these only on GPUs."""
    packed = floats(2, 5, 2, 3, 4)
    q, k, v = (packed[:, :, :, at].reshape(2, 5, 8) for at in range(3))
    (expected,) = runtimes_results(contrib("MultiHeadAttention", [q, k, v], num_heads=2), q)
    for operands in [packed], [q, packed[:, :, :, 1:]]:
        (found,) = vk.onnx.load(contrib("MultiHeadAttention", operands, num_heads=2))(operands[0])
        np.testing.assert_allclose(found.numpy(), expected, atol=2e-6)


@cases("interleaved", [0, 1])
@cases("places", [np.array([7]), IDS.astype(int)], ids=np.ndim)
def test_rotary_embedding(interleaved, places):
    for shape in (2, 3, 16), (2, 2, 3, 8):
        agrees("RotaryEmbedding", [floats(*shape), places, *turns(4)], interleaved=interleaved)
        part = {"rotary_embedding_dim": 4, "num_heads": 2, "interleaved": interleaved}
        agrees("RotaryEmbedding", [floats(*shape), places, *turns(2)], **part)


GROUPS = {"num_heads": 4, "kv_num_heads": 2}


def grouped(lengths, tokens, room, *rest, size=16):
    """Operands, with a cache that has zeros past each sequence's earlier tokens."""
    batch, lengths = len(lengths), I32(lengths)
    is_earlier = np.arange(room)[:, None] < (lengths - tokens)[:, None, None, None]
    past = [each * is_earlier for each in varied(2, batch, 2, room, size)]
    qkv = floats(batch, tokens, 4 * size), *varied(2, batch, tokens, 2 * size)
    return [*qkv, *past, lengths - 1, lengths.max(), *rest]


@cases(
    "step",
    [([4, 4], 4, 0), ([4], 4, 9), ([6], 1, 5), ([6, 3], 1, 5), ([6, 3], 1, 9), ([7], 3, 4)],
    ids=str,
)
@cases(
    ("rest", "attributes"),
    [
        ([], {"scale": 0.2}),
        ([], {"local_window_size": 2}),
        ([], {"causal": 0}),
        (turns(8), {"do_rotary": 1}),
        (turns(8), {"do_rotary": 1, "rotary_interleaved": 1}),
    ],
)
def test_group_query_attention(step, rest, attributes):
    agrees("GroupQueryAttention", grouped(*step, *rest), 3, given=6, **GROUPS, **attributes)


def test_group_query_attention_with_its_further_operands():
    rotary = {"do_rotary": 1, **GROUPS}
    agrees("GroupQueryAttention", grouped([6, 3], 1, 5, *turns(8), size=32), 3, given=6, **rotary)
    operands = grouped([6, 3], 1, 9, *turns(8), np.array([[11], [20]]), floats(2, 1, 1, 6))
    agrees("GroupQueryAttention", operands, 3, given=6, **rotary)
    packed = [np.concatenate(operands[:3], 2), None, None, *operands[3:]]
    agrees("GroupQueryAttention", packed, 3, **rotary)


def test_a_padded_prompt_keeps_its_own_tokens():
    operands = grouped([4, 2], 4, 0)
    model = contrib("GroupQueryAttention", operands, 3, given=6, **GROUPS)
    found, expected = (
        vk.onnx.load(model)(*operands[:6])[0],
        runtimes_results(model, *operands[:6])[0],
    )
    is_token = np.arange(4) < np.array([[4], [2]])
    np.testing.assert_allclose(found.numpy()[is_token], expected[is_token], atol=2e-6)


def test_heads_are_normalized_before_they_turn():
    """ONNX Runtime has this only on GPUs."""
    operands, weights = grouped([6], 1, 5, *turns(8)), varied(2, 16)
    fused = contrib(
        "GroupQueryAttention", [*operands, *[None] * 5, *weights], 3, do_rotary=1, **GROUPS
    )
    (found, *_) = vk.onnx.load(fused)(operands[0])
    for at, weight in enumerate(weights):
        heads = operands[at].reshape(-1, 16)
        normal = heads / np.sqrt(np.mean(heads**2, 1, keepdims=True) + F(1e-6)) * weight
        operands[at] = normal.reshape(operands[at].shape)
    plain = contrib("GroupQueryAttention", operands, 3, do_rotary=1, **GROUPS)
    np.testing.assert_allclose(found.numpy(), runtimes_results(plain, operands[0])[0], atol=2e-6)


def test_one_error_lists_all_that_a_file_lacks():
    operands = grouped([6], 1, 5, None, None, None, None, floats(4))
    model = contrib("GroupQueryAttention", operands, 3, softcap=30.0, novelty=[1], **GROUPS)
    model.graph.node.add(op_type="MoE", domain="com.microsoft", input=["y0"], output=["z"])
    model.graph.output[0].name = "z"
    with pytest.raises(vk.ModelError) as caught:
        vk.onnx.load(model)
    for part in (
        "with softcap=30.0",
        "with novelty",
        "with the input head_sink",
        "com.microsoft.MoE",
    ):
        assert part in str(caught.value)
    supplied = {
        "com.microsoft.GroupQueryAttention": lambda q, *_: [q] * 3,
        "com.microsoft.MoE": abs,
    }
    found = vk.onnx.load(model, ops=supplied)(operands[0])[0]
    np.testing.assert_array_equal(found.numpy(), np.abs(operands[0]))
