"""Activations, norms, attention, and recurrent layers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from vkops._dtypes import FLOAT64, Array, DType
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._creation import dequantize
from vkops.testing.reference._fixed_point import (
    away,
    bit_length,
    centred,
    fixed_reciprocal,
    high_product,
    rescale,
    rounding_shift,
    split_ratio,
    to_stored,
)
from vkops.testing.reference._reductions import excess_bits
from vkops.testing.reference._rules import common_dtype, is_float, scale_and_zero, single


@np.errstate(all="ignore")
def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    mask: ArrayLike | None = None,
    causal: bool = False,
    scale: float | None = None,
    length: ArrayLike | None = None,
) -> Array:
    dtype = single(common_dtype(q.dtype, k.dtype, v.dtype))
    (heads, tokens, size), keys = q.shape[-3:], np.arange(k.shape[-2])
    count = np.clip(len(keys) if length is None else length, 0, len(keys))[..., None, None, None]
    k, v = (x.astype(np.float64).repeat(heads // max(x.shape[-3], 1), -3) for x in (k, v))
    scores = (
        q.astype(np.float64)
        @ k.swapaxes(-1, -2)
        * (max(size, 1) ** -0.5 if scale is None else scale)
    )
    seen = keys < count - causal * np.arange(tokens)[::-1, None]
    if mask is not None and (mask := np.asarray(mask)).dtype == bool:
        seen = seen & mask
    elif mask is not None:
        scores = (scores + np.asarray(mask, np.float64)).astype(np.float32).astype(np.float64)
    scores = np.where(seen, scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=np.finfo(np.float64).min))
    totals = weights.sum(-1, keepdims=True)
    sums = weights @ np.where(np.isfinite(v), v, 0)
    for key in np.unique(np.nonzero(~np.isfinite(v))[-2]):  # they count only where they are seen
        odd = np.where(np.isfinite(v[..., [key], :]), 0, v[..., [key], :])
        sums = sums + np.where(scores[..., [key]] == -np.inf, 0, weights[..., [key]] * odd)
    return np.asarray(np.where(totals == 0, 0, sums / totals), dtype)


def embedding(table: Value, indices: ArrayLike, *, dtype: DTypeLike | None = None) -> Array:
    real = dequantize(table, dtype or "float32") if isinstance(table, Quantized) else table
    rows = np.clip(indices, -len(real), len(real) - 1)
    return np.asarray(real[rows], dtype)


def layer_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axis: Any = -1,
    epsilon: float = 1e-5,
    dtype: DTypeLike | None = None,
) -> Array:
    return _normalized(np.asarray(x), weight, bias, axis, epsilon, dtype, centred=True)


def rms_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    axis: Any = -1,
    epsilon: float = 1e-6,
    dtype: DTypeLike | None = None,
) -> Array:
    return _normalized(np.asarray(x), weight, None, axis, epsilon, dtype, centred=False)


@np.errstate(all="ignore")
def _normalized(
    x: Array, weight: Any, bias: Any, axis: Any, epsilon: float, dtype: Any, *, centred: bool
) -> Array:
    axes = normalize_axis_tuple(axis, x.ndim)
    shape = [size if each in axes else 1 for each, size in enumerate(x.shape)]
    values, count = x.astype(np.float32).astype(np.float64), np.prod(shape)
    if centred:
        values = values - values.sum(axes, keepdims=True) / count
    values = values / np.sqrt((values**2).sum(axes, keepdims=True) / count + epsilon)
    if weight is not None:
        values = values * np.asarray(weight, np.float64).reshape(shape)
    if bias is not None:
        values = values + np.asarray(bias, np.float64).reshape(shape)
    return rounded_like(x, values, dtype)


def softmax(
    x: Value,
    axis: int = -1,
    beta: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
) -> Value:
    if not isinstance(x, Quantized):
        return _plain(np.asarray(x), axis, beta, dtype)
    beta = float(np.float32(beta))
    wanted = np.dtype(x.dtype if dtype is None else dtype)
    values = x.stored.astype(np.int64) * (-1 if beta < 0 else 1)
    gaps = values - values.max(axis, keepdims=True, initial=-(2**16))
    rate = abs(beta) * scale_and_zero(x.quant)[0]
    if x.dtype == np.int16:
        result = _from_int16(gaps, axis, rate)
    else:
        result = _from_bytes(gaps, axis, rate, wanted)
        if out_quant not in (None, result.quant):
            result = _from_bytes(gaps, axis, rate, np.dtype("int16"))
    return requantized(result, out_quant, wanted)


def requantized(x: Quantized, quant: Quant | None, dtype: DType) -> Quantized:
    if quant is None:
        return x
    ratio = scale_and_zero(x.quant)[0] / scale_and_zero(quant)[0]
    return to_stored(rescale(centred(x), *split_ratio(ratio)), quant, dtype)


def _scores(x: Array) -> Array:
    """As the op reads them, and then wider."""
    return x.astype(np.longdouble) if x.dtype == FLOAT64 else x.astype(np.float32).astype(float)


@np.errstate(all="ignore")
def _plain(x: Array, axis: int, beta: float, dtype: DTypeLike | None) -> Array:
    values, kept = _scores(x) * (-1 if beta < 0 else 1), x.dtype if x.dtype == FLOAT64 else None
    rate = abs(beta if kept is not None else float(np.float32(beta)))
    weights = np.exp(rate * (values - values.max(axis, keepdims=True, initial=-np.inf)))
    return rounded_like(x, weights / weights.sum(axis, keepdims=True), dtype or kept)


@np.errstate(all="ignore")
def log_softmax(x: Array, axis: int = -1, *, dtype: DTypeLike | None = None) -> Array:
    values, kept = _scores(x := np.asarray(x)), x.dtype if x.dtype == FLOAT64 else None
    gaps = values - values.max(axis, keepdims=True, initial=-np.inf)
    return rounded_like(x, gaps - np.log(np.exp(gaps).sum(axis, keepdims=True)), dtype or kept)


def rounded_like(x: Array, values: Array, dtype: DTypeLike | None) -> Array:
    """`values` in `dtype`; without one, in x's if that is a narrow float, and else in float32."""
    usual = single(x.dtype) if is_float(x.dtype) else np.float32
    return np.asarray(values, usual if dtype is None else dtype)


def _from_bytes(gaps: Array, axis: int, rate: float, dtype: DType) -> Quantized:
    mantissa, exponent = map(int, split_ratio(min(rate * 2**26, 2**31 - 1)))
    if exponent < 0:
        mantissa, exponent = 0, 0
    distances = np.arange(256)
    reach = (31 << 26) >> exponent
    table = _exp(high_product(-np.minimum(distances, reach) << exponent, mantissa))
    weights = np.where(distances > reach, 0, table)[-gaps]
    total = np.maximum(rounding_shift(weights, 12).sum(axis, keepdims=True), 1)
    product = high_product(fixed_reciprocal(total >> excess_bits(total)), weights)
    bits = 8 * dtype.itemsize
    steps = rounding_shift(product, bit_length(total) + 11 - bits)
    return to_stored(steps, Quant(2.0**-bits, int(np.iinfo(dtype).min)), dtype)


def _exp(u: Array) -> Array:
    """exp(u / 2^26) * 2^31, for u <= 0."""
    low = u % 2**24 - 2**24
    x = 32 * low + 2**28
    x2 = high_product(x, x)
    x3, x4 = high_product(x2, x), high_product(x2, x2)
    tail = rounding_shift(high_product(rounding_shift(x4, 2) + x3, away(2**31 / 3)) + x2, 1)
    centre = int(away(2**31 * np.exp(-1 / 8)))
    y = centre + high_product(centre, x + tail)
    for j in range(7):
        factor = away(2**31 * np.exp(-(2.0**j) / 4))
        y = np.where((low - u) >> (24 + j) & 1, high_product(y, factor), y)
    return np.where(u == 0, 2**31 - 1, y)


def _from_int16(gaps: Array, axis: int, rate: float) -> Quantized:
    steps = np.maximum(rescale(gaps, *split_ratio(rate / (10 / 65535))), -65535)
    weights = _interpolated(np.exp, -10, 0, steps + 65535)
    total = np.maximum(weights.sum(axis, keepdims=True), 1)
    bits = bit_length(total)
    leading = total << np.maximum(31 - bits, 0) >> excess_bits(total)
    inverse = _interpolated(np.reciprocal, 1, 2, np.minimum((leading + 2**13 >> 14) - 2**16, 65535))
    return to_stored(rounding_shift(weights * inverse, bits - 1), Quant(2.0**-15), np.int16)


def _interpolated(function: Callable[[Array], Array], start: int, end: int, at: Array) -> Array:
    """LiteRT's 513-point table of `function`, read `at` 65536ths of the way along."""
    knots = np.linspace(start, end, 513)
    exact, middles = 2**15 * function(knots), 2**15 * function((knots[:-1] + knots[1:]) / 2)
    table = away(exact)
    table[:-1] -= away((away((table[:-1] + exact[1:]) / 2) - away(middles)) / 2)
    table = np.minimum(table, 32767).astype(np.int64)
    base = table[at >> 7]
    return np.asarray(base + ((table[(at >> 7) + 1] - base) * (at & 127) + 64 >> 7))


@np.errstate(all="ignore")
def batch_norm(
    x: Array,
    mean: Any,
    variance: Any,
    weight: Any = None,
    bias: Any = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    dtype: DTypeLike | None = None,
) -> Array:
    values = (np.moveaxis(_wide(x), axis, -1) - _wide(mean)) / np.sqrt(_wide(variance) + epsilon)
    values = values * _wide(1 if weight is None else weight) + _wide(0 if bias is None else bias)
    return rounded_like(x, np.moveaxis(values, -1, axis), dtype)


@np.errstate(all="ignore")
def local_response_norm(
    x: Array, size: int, *, axis: int = -1, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1
) -> Array:
    values, channels = np.moveaxis(_wide(x), axis, -1), np.arange(x.shape[axis])
    offsets = channels[:, None] - channels
    sums = values**2 @ ((offsets >= -((size - 1) // 2)) & (offsets <= size // 2))
    return rounded_like(
        x, np.moveaxis(values / (bias + alpha / size * sums) ** beta, -1, axis), None
    )


def one_hot(indices: Any, depth: int, *, axis: int = -1, dtype: DTypeLike = "float32") -> Array:
    return np.asarray(np.moveaxis(np.equal.outer(indices, np.arange(depth)), -1, axis), dtype)


def _wide(x: Any) -> Array:
    return np.asarray(x).astype(np.float64)


def _sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(x / 2))


def rnn(
    x: Array,
    w: Array,
    r: Array,
    bias: Any = None,
    *,
    state: Any = None,
    activation: Any = np.tanh,
    **options: Any,
) -> tuple[Array, Array]:
    def step(item: Array, h: Array) -> list[Array]:
        return [activation(w @ item + r @ h + _or_zero(bias))]

    outputs, (last,) = _run(step, x, [(state, len(r))], **options)
    return outputs, last


def gru(
    x: Array,
    w: Array,
    r: Array,
    bias: Any = None,
    recurrent_bias: Any = None,
    *,
    state: Any = None,
    activations: Any = (_sigmoid, np.tanh),
    reset_after: bool = True,
    **options: Any,
) -> tuple[Array, Array]:
    def step(item: Array, h: Array) -> list[Array]:
        new = (w @ item + _or_zero(bias)).reshape(3, -1)
        old = (r @ h + _or_zero(recurrent_bias)).reshape(3, -1)
        reset, update = activations[0](new[:2] + old[:2])
        before = (r @ (reset * h) + _or_zero(recurrent_bias)).reshape(3, -1)
        candidate = activations[1](new[2] + (reset * old[2] if reset_after else before[2]))
        return [(1 - update) * candidate + update * h]

    outputs, (last,) = _run(step, x, [(state, r.shape[1])], **options)
    return outputs, last


def lstm(
    x: Array,
    w: Array,
    r: Array,
    bias: Any = None,
    *,
    state: Any = (None, None),
    activations: Any = (_sigmoid, np.tanh, np.tanh),
    peepholes: Any = (None, None, None),
    projection: Array | None = None,
    norm: Array | None = None,
    cell_clip: float | None = None,
    coupled: str | None = None,
    **options: Any,
) -> tuple[Array, tuple[Array, ...]]:
    names = [name for name in ("input", "forget", "candidate", "output") if name != coupled]
    size, sights = (
        len(r) // len(names),
        dict(zip(("input", "forget", "output"), peepholes, strict=True)),
    )

    def step(item: Array, h: Array, cell: Array) -> list[Array]:
        def gate(name: str) -> Array:
            if name == coupled:
                return 1 - gate("forget" if name == "input" else "input")
            rows = slice(names.index(name) * size, (names.index(name) + 1) * size)
            total = w[rows] @ item + r[rows] @ h + _or_zero(sights.get(name)) * cell
            if norm is not None:
                total = (total - total.mean()) / np.sqrt(total.var() + 1e-8) * norm[rows]
            total = total + (0 if bias is None else bias[rows])
            return np.asarray(activations[name == "candidate"](total))

        cell = gate("forget") * cell + gate("input") * gate("candidate")
        cell = cell if cell_clip is None else cell.clip(-cell_clip, cell_clip)
        output = gate("output") * activations[2](cell)
        return [output if projection is None else projection @ output, cell]

    outputs, lasts = _run(step, x, [(state[0], r.shape[1]), (state[1], size)], **options)
    return outputs, tuple(lasts)


def _or_zero(x: Any) -> Any:
    return 0 if x is None else x


def _run(
    step: Callable[..., list[Array]],
    x: Array,
    firsts: Sequence[tuple[Any, int]],
    lengths: Any = None,
    reverse: bool = False,
    time_major: bool = False,
) -> tuple[Array, list[Array]]:
    """`firsts` has each state's first value, if it is given, and its width."""
    sequences = (x.swapaxes(0, 1) if time_major else x).astype(np.float64)
    states = [np.zeros((len(sequences), width)) + _or_zero(first) for first, width in firsts]
    outputs = np.zeros((*sequences.shape[:2], firsts[0][1]))
    for row, sequence in enumerate(sequences):
        times = range(len(sequence))[: None if lengths is None else max(lengths[row], 0)]
        for time in reversed(times) if reverse else times:
            after = step(sequence[time], *(each[row] for each in states))
            for each, new in zip(states, after, strict=True):
                each[row] = new
            outputs[row, time] = after[0]
    outputs = outputs.swapaxes(0, 1) if time_major else outputs
    return outputs.astype(x.dtype), [each.astype(x.dtype) for each in states]
