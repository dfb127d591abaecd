import pickle
from dataclasses import replace

import numpy as np
import pytest
from conftest import named_device

import vkops as vk
from vkops._dtypes import DTYPES, is_float, is_long
from vkops.testing import assert_matches
from vkops.testing._guards import guarded

pytestmark = pytest.mark.usefixtures("needs_glslang")

RNG = np.random.default_rng(0)
R = {"r": "float32"}


def blend():
    inputs = dict.fromkeys("abt", "float32")
    return vk.elementwise("r = a + (b - a) * t;", inputs=inputs, outputs=R, name="blend")


def whole(*shape):
    return RNG.integers(0, 100, shape).astype(np.float32)


@pytest.mark.parametrize(
    "shapes",
    [
        ((1031,), (1031,), ()),
        ((5, 7, 3), (3,), (5, 1, 1)),
        ((3, 1, 8), (1, 5, 1), (8,)),
        ((), (), ()),
        ((0, 3), (3,), ()),
    ],
    ids=str,
)
def test_broadcasts(device, shapes):
    a, b, t = (whole(*shape) for shape in shapes)
    with guarded(device):
        assert_matches(blend()(a, b, t), a + (b - a) * t)


def test_rank_of_ten(lavapipe):
    a, b = whole(*[2, 1] * 5), whole(*[1, 2] * 5)
    assert_matches(blend()(a, b, 2), a + (b - a) * 2)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_goes_in_and_out(driver, dtype):
    """Beside a byte, so that an invocation has several vectors of it."""
    x = RNG.integers(0, 256, 67 * dtype.itemsize, np.uint8).view(dtype)
    x = RNG.normal(size=67).astype(dtype) if is_float(dtype) else x
    x = x.view(np.uint8) > 99 if dtype.kind == "b" else x
    keep = RNG.random(67) < 0.7
    inputs = {"x": dtype, "keep": bool}
    kept = vk.elementwise("if (keep) r = x;", inputs=inputs, outputs={"r": dtype})
    if is_long(dtype) and "int64" not in driver.features:
        with pytest.raises(vk.KernelError, match="needs int64"):
            kept(x, keep)
        return
    with guarded(driver):
        assert_matches(kept(x, keep), np.where(keep, x, np.zeros_like(x)))


def test_several_outputs_are_narrowed(driver):
    outputs = {"wrapped": "int8", "rounded": "float16", "where": "uint32"}
    body = "wrapped = x; rounded = float(x); where = vk_index;"
    narrow = vk.elementwise(body, inputs={"x": "int32"}, outputs=outputs)
    x = np.int32([-129, 300, 2049, 2051, 65520, -70000] * 7)
    with np.errstate(over="ignore"), guarded(driver):
        assert_matches(narrow(x), (x.astype(np.int8), x.astype(np.float16), np.arange(42)))


def test_narrower_inputs_are_widened_and_host_data_converted(lavapipe):
    pixels = np.arange(250, 256, dtype=np.uint8).reshape(2, 3)
    expected = (pixels + ([1, 2, 3] - pixels.astype(int)) * -0.5).astype(np.float32)
    assert_matches(blend()(vk.asarray(pixels), [1, 2, 3], np.float16(-0.5)), expected)


def test_body_never_runs_past_the_end(driver):
    """On junk, this loop would take minutes."""
    body = "for (uint k = 0; k < n; k++) r = r * r + k; if (n > 0) return; r = 7;"
    loop = vk.elementwise(body, inputs={"n": "uint32"}, outputs={"r": "uint32"})
    with guarded(driver):
        assert_matches(loop([0, 1, 2, 3, 4]), np.uint32([7, 0, 1, 3, 12]))


def test_users_names_are_their_own(lavapipe):
    header = """#define x 2.0
        const float QUADS = 3.0;
        float compute(float words) { return QUADS * words; }"""
    inputs = {"count": "float32", "first": "float32"}
    op = vk.elementwise(
        "r = compute(count) + x * first; // }", inputs=inputs, outputs=R, header=header
    )
    assert op(1, 10).item() == 23


def test_an_op_like_any_other(lavapipe):
    a, b, op = whole(4, 3), whole(3), pickle.loads(pickle.dumps(blend()))
    function = vk.compile(lambda a, b: op(a.T.T + 1, b, 0.5) * 2)
    assert_matches(function(a, b), a + 1 + b)
    assert "blend" in str(function.profile(a, b))
    assert vk.validate(op, vk.Spec((4, 1), "uint8"), b, 0.5).output == vk.Spec((4, 3), "float32")
    assert "blend: shapes (4, 3) and (2,)" in vk.validate(op, a, [1, 2], 0.5).reason


@pytest.mark.lavapipe_only
def test_larger_than_a_binding(lavapipe):
    limits = replace(lavapipe.limits, max_buffer_range=2**14)
    outputs = {"r": "uint8", "where": "uint32"}
    op = vk.elementwise(
        "r = a + b; where = vk_index;", inputs=dict.fromkeys("ab", "u1"), outputs=outputs
    )
    a, b = RNG.integers(0, 256, (2, 1, 20_001), np.uint8), np.uint8([[1], [2]])
    with lavapipe._with(limits=limits) as small, guarded(small):
        assert_matches(op(a, b), (a + b, np.arange(80_004).reshape(2, 2, -1)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"body": "r = a;\nr += b;"},
            "the body, line 2: 'b' : undeclared identifier\n    r \\+= b;",
        ),
        ({"header": "\n\nfloat f() { return g; }"}, "the header, line 3: 'g'"),
        ({"body": "r = a"}, "missing `;`"),
        ({"body": "if (a > 0) { r = a;"}, "unmatched bracket"),
        ({"header": "float f() { return 1.0;"}, "unmatched bracket"),
        ({"body": "a = 1;"}, "never sets the output 'r'"),
        ({"body": None}, "body must be GLSL text"),
        ({"outputs": {"out": "float32"}}, "'out' has a meaning in GLSL"),
        ({"inputs": {"a": "f4", "half": "f4"}}, "'half' has a meaning in GLSL"),
        ({"inputs": {"a, float b": "f4"}}, "cannot be a name"),
        ({"inputs": {"a\n": "f4"}}, "cannot be a name"),
        ({"inputs": {"é": "f4"}}, "cannot be a name"),
        ({"inputs": {"vk_index": "f4"}}, "cannot be a name"),
        ({"inputs": {1: "f4"}}, "cannot be a name"),
        ({"inputs": {"r": "f4"}}, "both an input and an output"),
        ({"inputs": {"a": "complex64"}}, "pass .real and .imag"),
        ({"inputs": {}}, "inputs must be a dict"),
        ({"outputs": "r"}, "outputs must be a dict"),
        ({"inputs": dict.fromkeys("abcdefghijk", "f4")}, "11 inputs are past the limit of 10"),
        ({"header": "layout(binding = 7) buffer B { float b; };"}, "declares a buffer"),
        ({"header": "layout(constant_id = 30) const int N = 1;"}, "declares a buffer"),
        ({"header": "shared float s;"}, "declares a buffer"),
        ({"name": "a\nb"}, "one line of text"),
    ],
)
def test_wrong_definition(options, message):
    with pytest.raises(vk.VkopsError, match=f"^elementwise: .*{message}"):
        vk.elementwise(**{"body": "r = a;", "inputs": {"a": "f4"}, "outputs": R, **options})


def test_wrong_call(lavapipe):
    op = vk.elementwise("r = a;", inputs={"a": "uint8"}, outputs={"r": "uint8"})
    quantized = vk.asarray(np.uint8([1]), quant=vk.Quant(0.5))
    for inputs, message in [
        ((), "takes the inputs a, but the call has 0"),
        ((0.5,), "a is declared uint8, which does not hold float64"),
        (([0.5],), "does not hold float64"),
        ((np.int8([-1]),), "-1 does not fit uint8"),
        ((256,), "256 does not fit uint8"),
        (([-1],), "-1 does not fit uint8"),
        ((quantized,), "a is quantized"),
    ]:
        with pytest.raises(vk.VkopsError, match=message):
            op(*inputs)


def test_past_the_device(lavapipe):
    many = vk.elementwise("r = a + d;", inputs=dict.fromkeys("abcd", "f4"), outputs=R)
    doubles = vk.elementwise("r = float(double(a) / 3.0lf);", inputs={"a": "f4"}, outputs=R)
    assert (many(1, 2, 3, 4).item(), doubles(6).item()) == (5, 2)
    with lavapipe._without("all"):
        with pytest.raises(vk.LimitError, match="5 inputs and outputs are past this device's 4"):
            many(1, 2, 3, 4)
        with pytest.raises(vk.KernelError, match="needs float64"):
            doubles(6)


def test_worst_arithmetic_reaches_glsls_functions():
    outputs = dict.fromkeys(("sine", "power"), "float32")
    op = vk.elementwise("sine = sin(a); power = pow(-a, a);", inputs={"a": "f4"}, outputs=outputs)
    a = np.float32([1, 2, 3])
    with named_device("lavapipe-worst"):
        sine, power = (each.numpy() for each in op(a))
    assert 1e-5 < abs(sine - np.sin(a)).max() <= 2**-11
    assert not np.isclose(power, (-a) ** a).any()


def test_each_element_has_its_own_variables_of_the_header(driver):
    header = "int calls = 10; int next() { return ++calls; }"
    body = "r = next() + a; if (a > 2) return; r += next();"
    op = vk.elementwise(body, inputs={"a": "i4"}, outputs={"r": "i4"}, header=header)
    assert op(np.arange(6)).tolist() == [23, 24, 25, 14, 15, 16]
