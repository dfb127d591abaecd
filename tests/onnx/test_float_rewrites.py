"""Spelled-out layers become one kernel, near misses stay as they are, and images stay NHWC."""

import numpy as np
import pytest
from conftest import named_device
from onnx_graphs import checked, count, graph, normal, transposes

import vkops as vk

pytestmark = pytest.mark.usefixtures("lavapipe")

ROWS = "(float[2, 8, 8] x) => (float[2, 8, 8] y)"
NORM = """m = ReduceMean(x, {}) d = Sub(x, m) p = Pow(d, two) v = ReduceMean(p, {})
    t = Add(v, eps) s = Sqrt(t) n = Div(d, s) a = Mul(w, n) y = Add(a, b)"""
NUMBERS = {"one": 1.0, "two": 2.0, "half": 0.5, "eps": 1e-5, "last": [-1], "mid": [1]}


def rows(body, **constants):
    constants = NUMBERS | {"w": normal(8), "b": normal(8) + 1} | constants
    return checked(graph(ROWS, body, **constants), x=normal(2, 8, 8))


def test_layer_norm():
    assert len(rows(NORM.format("last", "last"))) == 1


def test_rms_norm():
    body = """p = Mul(x, x) v = ReduceMean(p, last) t = Add(eps, v) s = Sqrt(t) r = Div(one, s)
        n = Mul(x, r) y = Mul(n, w)"""
    assert len(rows(body)) == 1


@pytest.mark.parametrize("axes", [("mid", "mid"), ("mid", "last")])
def test_norm_whose_axes_are_not_those_of_its_weights(axes):
    assert count(rows(NORM.format(*axes)), "norm") == 1


@pytest.mark.parametrize(("root", "is_gelu"), [(2**0.5, True), (1.4, False)])
def test_gelu(root, is_gelu):
    body = "d = Div(x, root) e = Erf(d) a = Add(e, one) m = Mul(x, a) y = Mul(m, half)"
    assert any("Gelu" in each.op for each in rows(body, root=root)) == is_gelu


def test_gelu_by_tanh():
    body = """h = Mul(x, half) p = Pow(x, three) c = Mul(p, k) s = Add(x, c) u = Mul(s, r)
        t = Tanh(u) a = Add(t, one) y = Mul(h, a)"""
    (only,) = rows(body, three=3.0, k=0.044715, r=0.7978845608)
    assert "Gelu" in only.op


LOWEST = np.finfo("float32").min
SEEN = np.tril(np.ones((5, 5), bool), -1)  # the first query sees no key
ATTENTIONS = {
    "added mask": ("p = MatMul(q, t) d = Div(p, two) s = Add(d, lowest) w = Softmax(s)", 1),
    "chosen mask": ("p = MatMul(q, t) s = Where(seen, p, fill) w = Softmax(s)", 1),
    "PyTorch's": (
        """a = Mul(q, half) b = Mul(t, half) p = MatMul(a, b) s = Add(p, endless) u = Softmax(s)
        n = IsNaN(u) w = Where(n, zero, u)""",
        1,
    ),
    "idle cast": ("p = MatMul(q, t) u = Softmax(p) w = Cast<to = 1>(u)", 1),
    "real cast": ("p = MatMul(q, t) u = Softmax(p) c = Cast<to = 6>(u) w = Cast<to = 1>(c)", 0),
    "mild fill": ("p = MatMul(q, t) s = Where(seen, p, two) w = Softmax(s)", 1),
    "endless fill": ("p = MatMul(q, t) s = Where(seen, p, never) w = Softmax(s)", 1),
    "other axis": ("p = MatMul(q, t) w = Softmax<axis = 2>(p)", 0),
    "factor by key": ("p = MatMul(q, t) s = Mul(p, each) w = Softmax(s)", 0),
}


@pytest.mark.parametrize("odd", [None, np.nan, np.inf])
@pytest.mark.parametrize("form", ATTENTIONS)
def test_attention(form, odd):
    body, fused = ATTENTIONS[form]
    model = graph(
        "(float[1, 2, 5, 8] q, float[1, 2, 5, 8] k, float[1, 2, 5, 8] v) => (float[1, 2, 5, 8] y)",
        f"t = Transpose<perm = [0, 1, 3, 2]>(k) {body} y = MatMul(w, v)",
        **NUMBERS
        | {"seen": SEEN, "fill": LOWEST, "zero": 0.0, "each": normal(5), "never": -np.inf},
        lowest=np.where(SEEN, 0.0, LOWEST),
        endless=np.where(SEEN, 0.0, -np.inf),
    )
    q, k, v = normal(3, 1, 2, 5, 8)
    if odd and fused:  # in a key that every query hides, and in a value that some do
        k[0, 0, 4, 0] = v[0, 1, 2, 3] = odd
    dispatches = checked(model, q=q, k=k, v=v)
    assert count(dispatches, "attention") == fused
    assert len(dispatches) == 1 or not fused


FILTERS = {"w": normal(8, 8, 3, 3) / 8, "b": normal(8), "var": abs(normal(8)) + 1}
CONV = "Conv<pads = [1, 1, 1, 1]>"


def test_batch_norm_folds():
    body = f"c = {CONV}(x, w, b) y = BatchNormalization(c, b, var, b, var)"
    model = graph("(float[1, 8, 6, 6] x) => (float[1, 8, 6, 6] y)", body, **FILTERS)
    assert not any("Batch" in each.op for each in checked(model, x=normal(1, 8, 6, 6)))


def test_only_the_ends_are_transposed():
    body = f"""c = {CONV}(x, w) r = Relu(c) n = BatchNormalization(r, b, var, b, var)
        d = {CONV}(n, w, b) side = Add(d, r) g = GlobalAveragePool(side) e = Sigmoid(g)
        m = Mul(side, e) p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(m)
        u = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(p, , up)
        j = Concat<axis = 1>(u, r) k = Mul(j, gain) h, i = Split<axis = 1, num_outputs = 2>(k)
        s = Sub(h, i) t = ConvTranspose(s, w) y = ReduceMean<keepdims = 0>(t, plane)"""
    constants = FILTERS | {"up": [1.0, 1, 2, 2], "gain": normal(16, 1, 1), "plane": [2, 3]}
    ends = "(float[2, 8, 6, 6] x) => (float[2, 8] y, float[2, 8, 6, 6] side)"
    dispatches = checked(graph(ends, body, **constants), x=normal(2, 8, 6, 6))
    assert transposes(dispatches) == 2


def test_sequences_with_operands_of_other_ranks():
    body = "c = Conv(x, w) r = LeakyRelu(c) d = Conv(r, w) a = Add(d, ramp) y = Mul(a, wide)"
    constants = {"w": normal(8, 8, 3) / 5, "ramp": normal(8), "wide": normal(3, 1, 8, 1)}
    model = graph("(float[2, 8, 12] x) => (float[3, 2, 8, 8] y)", body, **constants)
    dispatches = checked(model, x=normal(2, 8, 12))
    assert "LeakyRelu" in dispatches[1].op
    assert "products" in dispatches[2].shader


def test_patches_that_become_tokens_are_no_images():
    body = """c = Conv(x, w) r = Reshape(c, flat) t = Transpose<perm = [0, 2, 1]>(r)
        p = MatMul(t, square) y = Add(p, t)"""
    constants = FILTERS | {"flat": [1, 8, 16], "square": normal(8, 8)}
    model = graph("(float[1, 8, 6, 6] x) => (float[1, 16, 8] y)", body, **constants)
    assert transposes(checked(model, x=normal(1, 8, 6, 6))) == 1


@pytest.mark.parametrize(("dtype", "on_matrix_units"), [("float16", True), ("float32", False)])
def test_only_a_16_bit_model_multiplies_in_16_bits(dtype, on_matrix_units):
    x, w = (normal(size, 64).astype(dtype) / 8 for size in (128, 64))
    declared = f"{dtype.removesuffix('32')}[128, 64]"
    body = "h = MatMul(x, w) a = Relu(h) y = MatMul(a, w)"
    with named_device("lavapipe-as-nvidia"):
        found = checked(graph(f"({declared} x) => ({declared} y)", body, w=w), x=x, atol=1e-3)
    assert count(found, "cooperative") == 2 * on_matrix_units


@pytest.mark.parametrize(
    "body",
    [
        NORM.format("last", "last"),
        "p = Mul(x, x) v = ReduceMean(p, last) t = Add(eps, v) s = Sqrt(t) y = Div(x, s)",
        "d = Div(x, root) e = Erf(d) a = Add(e, one) m = Mul(x, a) y = Mul(m, half)",
    ],
)
def test_a_fused_layer_keeps_nan_and_infinities(body):
    x = normal(2, 8, 8)
    x[0, range(3), range(3)] = np.nan, np.inf, -np.inf
    constants = NUMBERS | {"w": normal(8), "b": normal(8), "root": 2**0.5}
    assert len(checked(graph(ROWS, body, **constants), x=x)) == 1


@pytest.mark.parametrize(
    "body", ["y = MatMul(x, w)", "y = Gemm(x, w)", "t = Transpose(turned) y = MatMul(x, t)"]
)
def test_constant_weights_are_laid_out_as_gemm_reads_them(lavapipe, body):
    def recipes(body):
        model = graph("(float[1, 48] x) => (float[1, 40] y)", body, w=w, turned=w.T)
        checked(model, x=x)
        ((part, tensors),) = vk.onnx.load(model)._compiled_parts(x)
        return [step.recipe for step in part._prepare(tensors, {}).trace.executable.steps]

    x, w = normal(1, 48), normal(48, 40)
    assert recipes(body) == recipes("y = Gemm<transB = 1>(x, turned)")
