"""`out=`, `where=`, `initial=` and the operators that work in place."""

import operator
import warnings

import numpy as np
import pytest
from costs import counted, memory_of

import vkops as vk
from vkops._dtypes import DTYPES
from vkops._ops.validation import validate_pure
from vkops._spec import is_compressed
from vkops.testing import assert_matches
from vkops.testing._cases import all_cases
from vkops.testing._values import on_device

pytestmark = pytest.mark.usefixtures("lavapipe")
LARGE = 2**17  # elements, which are written in place where fewer get new memory
OPERATORS = "iadd isub imul itruediv ifloordiv imod ipow iand ior ixor ilshift irshift".split()
ARRAY = np.float32([[4, -1, 2], [0, 3, -5]])
MASK = np.array([[True, False, True], [False, False, True]])


def test_a_loop_trains_its_weights():
    weights, image = [vk.ones(3), vk.ones((2, 2))], vk.arange(4).reshape(2, 2)
    for p in weights:
        p -= 0.5
    tile = image[:1]
    tile -= 1
    assert [each.max().item() for each in weights] == [0.5, 0.5]
    assert image.tolist() == [[-1, 0], [2, 3]]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_keeps_the_dtype_or_raises_as_in_numpy(name, dtype):
    for other in (np.ones(3, dtype), 2, 0.5, np.int8([1, 2, 1])):
        array = np.array([[3, 1, 2], [1, 0, 4]]).astype(dtype)
        x, change = vk.asarray(array, dtype), getattr(operator, name)
        given = vk.asarray(other) if isinstance(other, np.ndarray) else other
        try:
            change(array[1:], other)
        except TypeError:
            with pytest.raises(TypeError):
                change(x[1:], given)
        else:
            view = x[1:]
            assert change(view, given) is view
        assert_matches(x, array, ulp=4 * (array.dtype.kind not in "iub"))


def test_what_cannot_be_done_in_place_changes_nothing():
    x = vk.arange(3)
    with pytest.raises(TypeError, match=r"add: cannot cast the float64 .* `x = x \+ y`"):
        x += 0.5
    with pytest.raises(ValueError, match=r"\(2, 3\) does not fit an output of shape \(3,\)"):
        x += vk.ones((2, 3), "int32")
    with pytest.raises(ValueError, match="does not fit"):
        vk.add(x, 1, out=x, where=MASK)
    with pytest.raises(TypeError, match="where must be bool"):
        vk.add(x, 1, out=x, where=x)
    with pytest.raises(ValueError, match="out must be a tensor"):
        vk.add(x, 1, out=[0, 0, 0])
    with pytest.raises(TypeError, match="takes no where"):
        vk.sort(x, where=x > 0)
    assert x.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "change",
    [
        operator.iadd,
        lambda x, y: operator.imul(x, 2),
        lambda x, y: vk.sqrt(x, out=x),
        lambda x, y: np.multiply(y, y, x),
        lambda x, y: vk.cumsum(y.reshape(-1, 8), 1, out=x.reshape(-1, 8)),
    ],
)
def test_a_large_result_takes_one_dispatch_and_no_memory(change):
    x, y = vk.full(LARGE, 4.0), vk.full(LARGE, 3.0)
    change(vk.ones(LARGE), y)
    where = memory_of(x)
    for _ in range(2):
        with counted() as costs:
            change(x, y)
        assert (costs.dispatches, costs.nbytes, memory_of(x)) == (1, 0, where)
    assert x[-1].item() not in (4, 3)


@pytest.mark.parametrize("side", [6, 384])
@pytest.mark.parametrize(
    "text",
    [
        "x += x.T",
        "x += x[::-1]",
        "x -= x[0]",
        "x[1:] += x[:-1]",
        "x[:, :-1] *= x[:, 1:]",
        "x @= x",
        "m.cumsum(x, 0, out=x)",
        "m.sum(x, 0, out=x[1])",
        "m.add(x[0], x[:, :1], out=x)",
        "m.negative(x[2], out=x)",
        "m.positive(x.T, out=x)",
        "m.add(x, 1, out=x.T, where=x > 1)",
        "m.take(x, [*range(len(x))][::-1], 0, x)",
        "y = x.astype(x.dtype); x += 1; x -= y",
        "y = x.astype(x.dtype); y += 1",
    ],
)
def test_operands_that_overlap_the_output(device, text, side):
    array = np.random.default_rng(0).integers(4, size=(side, side)).astype(np.float32)
    eager, compiled = vk.asarray(array), vk.asarray(array)
    for m, x in ((np, array), (vk, eager)):
        exec(text, {"m": m, "x": x})
    vk.compile(lambda x: exec(text, {"m": vk, "x": x}))(compiled)
    assert_matches((eager, compiled), (array, array), bitwise=True)


def test_every_op_with_one_result_takes_out():
    passing_it_on = "apply_along_axis"  # to the function that it is given, as NumPy's does
    for case in {c.op: c for c in all_cases() if not c.waits and c.op != passing_it_on}.values():

        def call(case=case):
            operands = on_device(case.args, None)
            result = case.function(*operands, **case.kwargs)
            is_public = case.function is getattr(vk, case.op, None)
            if type(result) is vk.Tensor and is_public and not is_compressed(result.spec):
                out = vk.array(result)
                assert case.function(*operands, **case.kwargs, out=out) is out, case.op

        assert (status := validate_pure(call)), status.reason


CALLS = """m.add(x, 1, o); m.sqrt(abs(x), o); m.clip(x, 0, 1, o); m.round(x, 0, o); x.clip(0, 1, o)
m.cumsum(x, 1, None, o); m.dot(x, x.T @ x, o); m.matmul(x, x.T @ x, o); m.take(x, [1, 0], 0, o)
m.concatenate([x[:1], x[1:]], 0, o); m.stack([x[1], x[0]], 0, o); m.outer(x[:, 0], x[0], o)
m.sum(x, 0, None, o[1]); x.sum(1, None, o[:, :1], True); m.max(x, 0, o[0], False, 3, k)
m.mean(x, 1, None, o[:, 2]); x.std(0, None, o[0], 1); m.median(x, 0, o[1]); m.ptp(x, 0, o[0])
m.percentile(x, 50, 0, o[0]); x.argmax(0, i[0]); m.any(x, 0, o[0]); m.trace(x, out=o[0, 0, ...])
m.einsum('ij->j', x, out=o[0]); m.add.reduce(x, out=o[0]); m.less(x, 1, out=o); m.add(1, 2, out=o)
m.divide(1, x, out=o, where=x != 0); m.negative(x, out=(o,), where=k[0]); m.exp(x, o, where=False)
m.multiply(x, 1.5, out=i, casting='unsafe'); m.copyto(o, x[0], where=k); m.copyto(i, 3)
m.copyto(i, x, 'unsafe'); m.sum(i + 2**30, 0, out=o[0]); m.add.outer(x[:, 0], x[0], out=o)
m.sum(x, where=k); m.sum(x, 1, initial=2.5); m.prod(x, 0, where=k, initial=2); m.any(x < 0, where=k)
m.all(x, 1, where=k); x.max(0, where=k, initial=-9); m.min(i, 1, where=k, initial=9, keepdims=True)
m.max(x[:0], 0, initial=1); m.mean(x, 1, where=k); m.var(x, 1, where=k); m.std(x, where=k, ddof=1)
m.nansum(n, where=k); m.nanmean(n, where=k); m.nanmax(n, 0, where=k, initial=1)
m.nanvar(n, where=k)
m.max(x > 0, where=k, initial=False); m.sum(i, initial=2.7); m.maximum.reduce(x, initial=3)
""".replace("\n", "; ").split("; ")[:-1]


@pytest.mark.parametrize("text", CALLS)
def test_numpys_arguments(text):
    def run(m, convert, wrap=lambda function: function):
        arrays = [ARRAY, np.full_like(ARRAY, 7), np.int32(ARRAY), MASK]
        given = [*map(convert, [*arrays, np.where(ARRAY == 2, np.nan, ARRAY)])]
        result = wrap(lambda *xs: eval(text, dict(zip("xoikn", xs, strict=True), m=m)))(*given)
        return [np.asarray(each, float) for each in (*given, 0 if result is None else result)]

    with warnings.catch_warnings(action="ignore"):
        expected = run(np, np.copy)
    for found in (run(vk, vk.asarray), run(np, vk.asarray), run(vk, vk.asarray, vk.compile)):
        for actual, wanted in zip(found, expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-6, strict=True)


def test_an_array_as_the_output():
    array = same = np.ones(3)
    array += vk.arange(3)
    np.multiply(vk.arange(3), 5, out=array, where=[False, False, True])
    assert (array is same, array.tolist()) == (True, [1, 2, 10])
    with pytest.raises(TypeError, match="cannot cast"):
        np.add(vk.ones(3), 1, out=np.arange(3))


def test_an_output_on_another_device_is_refused(lavapipe, swiftshader):
    for size in (3, LARGE):
        out = vk.zeros(size, device=swiftshader)
        with pytest.raises(vk.ArgumentError, match="to_device"):
            vk.add(vk.ones(size, device=lavapipe), 1, out=out)
        with lavapipe:
            assert vk.add(np.ones(size), 1, out=out).device is swiftshader


@pytest.mark.parametrize("size", [4, LARGE])
def test_a_quantized_tensor_keeps_its_quantization(size):
    quant, values = vk.Quant(0.5, 3), np.resize(np.float32([1, -2, 3, 40]), size)
    q, other = vk.quantize(values, quant, "int8"), vk.quantize(values, vk.Quant(1.0), "int8")
    expected = vk.add(q, other, out_quant=quant)
    q += other
    assert_matches(q, expected)
    vk.multiply(vk.asarray(values), 2, out=q, where=values < 0)
    vk.relu(q[:1], out=q[2:3])
    assert (q.quant, vk.dequantize(q)[:4].tolist()) == (quant, [2, -4, 2, 62])


def test_a_generator_fills_out():
    out = vk.zeros((2, 50))
    vk.random.default_rng(0).random(out=out[1])
    assert out.tolist() == [[0] * 50, vk.random.default_rng(0).random(50).tolist()]


@pytest.mark.parametrize("wrap", [lambda function: function, vk.compile])
def test_users_kernels(needs_glslang, wrap):
    both = vk.elementwise(
        "s = a + b; d = a - b;", inputs={"a": "i4", "b": "i4"}, outputs={"s": "i4", "d": "i4"}
    )
    shift = vk.kernel("""#version 450
        layout(local_size_x = 2) in;
        layout(binding = 0) readonly buffer X { int x[]; };
        layout(binding = 1) writeonly buffer Y { int y[]; };
        void main() { y[gl_GlobalInvocationID.x + 1] = x[gl_GlobalInvocationID.x]; }""")

    def run(x):
        a, b = x
        assert both(a, b, out=(b, a), where=a > 0)[0] is b
        assert shift(a, out=a, groups=1) is a

    x = vk.asarray([[0, 5, 6, 7], [1, 1, 1, 1]], "int32")
    assert vk.validate(run, x)
    wrap(run)(x)
    assert x.tolist() == [[0, 0, 4, 6], [1, 6, 7, 8]]
