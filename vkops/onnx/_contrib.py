"""What vkops takes of the ops that ONNX Runtime adds, for which the onnx package has no schemas."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from vkops._model.graph import Node

MICROSOFT = "com.microsoft."


@dataclass(frozen=True)
class Form:
    attributes: Mapping[str, Any] = field(default_factory=dict)  # with defaults; None for none
    only: Mapping[str, Collection[Any]] = field(default_factory=dict)  # the values that vkops has
    lacks: Mapping[int, str] = field(default_factory=dict)  # operands, by their places
    results: int = 1


def _given(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split())


def _off(names: str) -> dict[str, Collection[Any]]:
    return dict.fromkeys(names.split(), (0,))


_HEADS = {"num_heads": None, "scale": 0.0, "unidirectional": 0, "mask_filter_value": -10000.0}
_PACKED_HEADS = _off("do_rotary rotary_embedding_dim past_present_share_buffer")
_NORM = {"epsilon": 1e-12}
_WINDOWS = {"auto_pad": "NOTSET", **_given("kernel_shape pads strides")}
_GEMM = {"alpha": 1.0, "transA": 0, "transB": 0}
_ACTIVATIONS = "Relu Tanh Sigmoid LeakyRelu HardSigmoid".split()

_FORMS = {
    "Attention": Form(
        _HEADS | _given("qkv_hidden_sizes"), _PACKED_HEADS, {6: "past_sequence_length"}, results=2
    ),
    "QAttention": Form(_HEADS, _PACKED_HEADS, results=2),
    "MultiHeadAttention": Form(
        _HEADS, lacks={8: "past_sequence_length", 9: "cache_indirection"}, results=3
    ),
    "GroupQueryAttention": Form(
        {
            "scale": 0.0,
            "causal": 1,
            "local_window_size": -1,
            "do_rotary": 0,
            "rotary_interleaved": 0,
        }
        | {"qk_norm_epsilon": 1e-6}
        | _given("num_heads kv_num_heads q_norm_epsilon k_norm_epsilon"),
        _off("softcap qk_output sliding_window_cache kv_cache_bit_width")
        | {"smooth_softmax": (-1, 0), "k_quant_type": ("NONE",), "v_quant_type": ("NONE",)},
        {11: "head_sink", 12: "k_scale", 13: "v_scale", 16: "query_seqlens"},
        results=3,
    ),
    "RotaryEmbedding": Form(
        {"interleaved": 0, "num_heads": 0, "rotary_embedding_dim": 0},
        {"scale": (1,), "is_packed_batching": (0,)},
    ),
    "SkipLayerNormalization": Form(_NORM, results=4),
    "SkipSimplifiedLayerNormalization": Form(_NORM, results=4),
    "EmbedLayerNormalization": Form(_NORM, {"mask_index_type": (0, 1)}, results=3),
    "QEmbedLayerNormalization": Form(_NORM, results=2),
    "QuickGelu": Form({"alpha": 1.702}),
    "FusedMatMul": Form(_GEMM | {"transBatchA": 0, "transBatchB": 0}),
    "FusedGemm": Form(
        _GEMM | {"beta": 1.0} | _given("activation_alpha activation_beta"),
        {"activation": _ACTIVATIONS},
    ),
    "FusedConv": Form(
        _WINDOWS | {"group": 1} | _given("dilations activation_params"),
        {"activation": [*_ACTIVATIONS, "Clip"]},
    ),
    "DynamicQuantizeLSTM": Form(
        {"direction": "forward", "input_forget": 0}
        | _given("activations activation_alpha activation_beta clip hidden_size"),
        results=3,
    ),
    # `accuracy_level` is the least that will do.
    "MatMulNBits": Form(
        _given("K N block_size accuracy_level"),
        {"bits": (2, 4, 8), "weight_prepacked": (0,)},
        {4: "g_idx"},
    ),
    "GatherBlockQuantized": Form(
        {"block_size": 128, "gather_axis": 0, "quantize_axis": 1}, {"bits": (2, 4, 8)}
    ),
    "QGemm": Form(_GEMM),
    "QLinearAveragePool": Form(
        _WINDOWS | {"ceil_mode": 0, "count_include_pad": 0}, _off("channels_last")
    ),
    "QLinearGlobalAveragePool": Form(only=_off("channels_last")),
    "QLinearConcat": Form(_given("axis")),
    "QLinearLeakyRelu": Form({"alpha": 0.01}),
    "QLinearSoftmax": Form({"axis": -1, "opset": None}),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), Form({"axis": 1})),
    **dict.fromkeys("QLinearAdd QLinearMul QLinearWhere QLinearSigmoid".split(), Form()),
    **dict.fromkeys("Gelu BiasGelu FastGelu".split(), Form()),
    **dict.fromkeys(("DynamicQuantizeMatMul", "MatMulIntegerToFloat"), Form()),
}
FORMS = {MICROSOFT + name: form for name, form in _FORMS.items()} | {
    "SimplifiedLayerNormalization": Form(
        {"axis": -1, "epsilon": 1e-5}, {"stash_type": (1, 10, 16)}, results=2
    )
}


def defaults(op: str) -> dict[str, Any]:
    stated = FORMS[op].attributes if op in FORMS else {}
    return {name: value for name, value in stated.items() if value is not None}


def lacking(node: Node) -> Iterator[str]:
    """What it asks for that vkops does not have."""
    if (form := FORMS.get(node.op)) is None:
        return
    for name, value in node.options.items():
        is_plain = isinstance(value, int | float | str)
        if name not in form.attributes and not (is_plain and value in form.only.get(name, ())):
            yield f"{node.op} with {name}" + f"={value!r}" * is_plain
    for place, slot in enumerate(node.operands):
        if slot is not None and place in form.lacks:
            yield f"{node.op} with the input {form.lacks[place]}"
    if len(node.results) > form.results:
        yield f"{node.op} with {len(node.results)} outputs"
