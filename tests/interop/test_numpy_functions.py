"""NumPy's own functions, given tensors."""

from operator import attrgetter

import numpy as np
import pytest
from numpy_calls import FUNCTIONS, UFUNCS

import vkops as vk
from vkops import _interop
from vkops.testing import assert_matches

FLOATS = np.array([[1.5, 4, 0.25], [9, 2, 6.5]], np.float32)
INTEGERS = np.array([[1, 4, 0], [3, 2, 6]], np.int32)


@pytest.fixture
def no_readback(lavapipe, monkeypatch):
    """Calls a function while reading any tensor back is an error."""

    def call(function, *args):
        with monkeypatch.context() as patch:
            patch.setattr(lavapipe._backend, "download", lambda *_: pytest.fail("a silent copy"))
            return function(*args)

    return call


def assert_like_numpy(no_readback, function, array):
    result, expected = no_readback(function, vk.asarray(array)), function(array)
    if not isinstance(expected, list | tuple):
        result, expected = [result], [expected]
    assert all(type(each) is vk.Tensor for each in result)
    assert_matches(result, [vk.asarray(each) for each in expected], ulp=8)


def test_every_op_that_has_a_numpy_name_is_reached():
    shared = {name for name in dir(vk) if name[0] != "_" and callable(getattr(np, name, None))}
    shared -= {name for name in shared if isinstance(getattr(np, name), type)}
    assert {name for name in shared if _interop._op_for(getattr(np, name)) is None} == {"resize"}


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
@np.errstate(all="ignore")
def test_ufuncs_run_on_the_device(no_readback, ufunc):
    array = FLOATS if any(types.startswith("f") for types in ufunc.types) else INTEGERS
    other = array.T if ufunc is np.matmul else array[::-1]
    assert_like_numpy(no_readback, lambda x: ufunc(*(x, other)[: ufunc.nin]), array)


CALLS = {
    "all": lambda x: np.all(x, 1, None, True),
    "amax": np.amax,
    "amin": lambda x: np.amin(a=x, axis=1),
    "any": np.any,
    "arange": lambda x: np.arange(1, 9, 2, like=x),
    "argmax": lambda x: np.argmax(x, 1, keepdims=True),
    "argmin": lambda x: np.argmin(x, axis=1),
    "around": lambda x: np.around(x, 1),
    "astype": lambda x: np.astype(x, "int16", copy=False),
    "broadcast_to": lambda x: np.broadcast_to(x, (2, 2, 3), subok=True),
    "clip": lambda x: np.clip(x, 1, a_max=5),
    "concatenate": lambda x: np.concat([x, FLOATS], 1),
    "copy": lambda x: np.copy(x, order="K"),
    "expand_dims": lambda x: np.expand_dims(x, 1),
    "flip": lambda x: np.flip(m=x, axis=0),
    "full": lambda x: np.full(3, 2.5, like=x),
    "full_like": lambda x: np.full_like(x, 7, shape=(4,)),
    "max": lambda x: np.max(x, 1, out=None, keepdims=True),
    "mean": lambda x: np.mean(x, 1, where=True),
    "min": np.min,
    "moveaxis": lambda x: np.moveaxis(x, 0, -1),
    "ones": lambda x: np.ones((2, 2), like=x),
    "ones_like": np.ones_like,
    "pad": lambda x: np.pad(x, 1, constant_values=3),
    "ravel": np.ravel,
    "reshape": lambda x: np.reshape(x, (3, -1), order="C"),
    "round": np.round,
    "split": lambda x: np.split(x, 2),
    "squeeze": lambda x: np.squeeze(x[None]),
    "stack": lambda x: np.stack([x, x], axis=0),
    "sum": lambda x: np.sum(x, 1, np.float32, None, True),
    "swapaxes": lambda x: np.swapaxes(x, 0, 1),
    "take": lambda x: np.take(x, [2, 0], 1, mode="raise"),
    "tile": lambda x: np.tile(x, 2),
    "transpose": lambda x: np.permute_dims(x, (1, 0)),
    "where": lambda x: np.where(x > 2, x, 0),
    "zeros": lambda x: np.zeros(3, "int8", like=x),
    "zeros_like": lambda x: np.zeros_like(x, "int8"),
}
ALONG_AN_AXIS = [
    *("prod", "var", "std", "cumsum", "cumprod", "cumulative_sum", "cumulative_prod"),
    *("sort", "argsort", "count_nonzero", "diff"),
    *("median", "nansum", "nanmean", "nanmin", "nanmax", "nanstd", "nanvar"),
    *("nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmedian", "nanprod", "unwrap"),
]
CALLS |= {name: lambda x, name=name: getattr(np, name)(x, axis=1) for name in ALONG_AN_AXIS}
CALLS["searchsorted"] = lambda x: np.searchsorted([1, 4, 8], x, "right")
CALLS["copyto"] = lambda x: np.copyto(y := x + 1, 2, where=x > 3) or y
CALLS["shares_memory"] = lambda x: x * np.shares_memory(x, x[1])
CALLS["may_share_memory"] = lambda x: x * np.may_share_memory(x, x + 1)
CALLS["isin"] = lambda x: np.isin(x, [4, 2], invert=True)
CALLS["histogram"] = lambda x: list(np.histogram(x, 3, (0, 9)))
CALLS["quantile"] = lambda x: np.quantile(x, 0.3, 1)
CALLS["percentile"] = lambda x: np.percentile(x, [30, 90])
WAITING = {  # they read their result's size or dtype back
    *("nonzero", "flatnonzero", "argwhere", "bincount", "setdiff1d", "union1d"),
    *("unique", "unique_all", "unique_counts", "unique_inverse", "unique_values"),
    *("compress", "extract", "roots", "linalg.eig", "linalg.eigvals", "linalg.lstsq", "polyfit"),
}
OF_ONE = [
    *("atleast_1d", "atleast_2d", "atleast_3d", "hstack", "vstack", "dstack", "column_stack"),
    *("fliplr", "flipud", "matrix_transpose", "unstack", "tril", "triu", "diag", "diagonal"),
    *("trace", "rot90", "linalg.diagonal", "linalg.matrix_transpose", "linalg.trace"),
    *("average", "corrcoef", "cov", "gradient", "nan_to_num", "ptp", "trapezoid"),
    *("real", "imag", "angle", "iscomplex", "isreal", "isneginf", "isposinf", "lexsort"),
    *("histogram_bin_edges", "linalg.matrix_rank", *(n for n in FUNCTIONS.values() if "fft." in n)),
    *("linalg.norm", "linalg.matrix_norm", "linalg.vector_norm"),
]
OF_TWO = [
    *("append", "broadcast_arrays", "cross", "dot", "inner", "meshgrid", "outer", "vdot"),
    *("linalg.cross", "linalg.matmul", "linalg.outer", "linalg.vecdot"),
    *("isclose", "allclose", "array_equal", "correlate", "kron", "polyval"),
]
CALLS |= {name: lambda x, name=name: attrgetter(name)(np)(x) for name in OF_ONE}
CALLS |= {name: lambda x, name=name: attrgetter(name)(np)(x[0], x[1]) for name in OF_TWO}
CALLS |= {
    "array": lambda x: np.array([x[0], x[1]], like=x),
    "array_split": lambda x: np.array_split(x, 2, 1),
    "empty": lambda x: np.empty(3, "int8", like=x) * 0,
    "empty_like": lambda x: np.empty_like(x, "int8") * 0,
    "eye": lambda x: np.eye(2, 3, 1, like=x),
    "identity": lambda x: np.identity(2, like=x),
    "convolve": lambda x: np.convolve(x[0], x[1], "same"),
    "argpartition": lambda x: np.argpartition(x, 1),
    "partition": lambda x: np.partition(x, 1),
    "delete": lambda x: np.delete(x, [0, -1], 1),
    "digitize": lambda x: np.digitize(x, [6, 4, 1], True),
    "hsplit": lambda x: np.hsplit(x, 3),
    "insert": lambda x: np.insert(x, [3, 0], x[0, :2], 1),
    "select": lambda x: np.select([x < 2, x < 5], [x, -x], 7),
    "vsplit": lambda x: np.vsplit(x, 2),
    "fill_diagonal": lambda x: np.fill_diagonal(x := x.copy(), 0) or x,
    "interp": lambda x: np.interp(x, [0, 8], [1, 3]),
    "ix_": lambda x: x[np.ix_(x.argmax(1) // 2, x.argmax(1))],
    "unravel_index": lambda x: np.unravel_index(x.argmax(), x.shape),
    "einsum": lambda x: np.einsum("ij,kj", x, x, optimize=True),
    "linalg.matrix_power": lambda x: np.linalg.matrix_power(x[:, :2], 3),
    "linalg.tensordot": lambda x: np.linalg.tensordot(x, x.mT, axes=1),
    "put_along_axis": lambda x: np.put_along_axis(x := x.copy(), x.argmax(1)[:, None], 0, 1) or x,
    "repeat": lambda x: np.repeat(x, [2, 1], 0),
    "roll": lambda x: np.roll(x, 1, 1),
    "take_along_axis": lambda x: np.take_along_axis(x, x.argsort(), 1),
    "tensordot": lambda x: np.tensordot(x, x),
    "apply_along_axis": lambda x: np.apply_along_axis(np.cumsum, 0, x),
    "block": lambda x: np.block([[x], [x]]),
    "histogram2d": lambda x: np.histogram2d(x[0], x[1], 2)[0],
    "histogramdd": lambda x: np.histogramdd(x, 2)[0],
    "nanpercentile": lambda x: np.nanpercentile(x, 30),
    "nanquantile": lambda x: np.nanquantile(x, 0.3, 1),
    "putmask": lambda x: np.putmask(x := x.copy(), x > 2, 0) or x,
    "sliding_window_view": lambda x: np.lib.stride_tricks.sliding_window_view(x, 2, 1),
    "sinc": lambda x: np.sinc(x / 20),
    "linalg.pinv": lambda x: np.linalg.pinv(x[:1]),
    "vander": lambda x: np.vander(x[0]),
    "linalg.multi_dot": lambda x: np.linalg.multi_dot([x, x.T, x]),
    "linalg.solve": lambda x: np.linalg.solve(x[:, 1:], x),
    "linalg.tensorsolve": lambda x: np.linalg.tensorsolve(x[:, 1:], x[:, 0]),
    "linalg.tensorinv": lambda x: np.linalg.tensorinv(x[:, 1:], 1),
    "linalg.eigh": lambda x: np.linalg.eigh(x[:, 1:])[0],
    "linalg.svd": lambda x: np.linalg.svd(x)[1],
}
OF_A_SQUARE = "cholesky cond det eigvalsh inv qr slogdet svdvals".split()
CALLS |= {f"linalg.{n}": lambda x, n=n: getattr(np.linalg, n)(x[:, 1:]) for n in OF_A_SQUARE}


@pytest.mark.parametrize("name", [name for name in FUNCTIONS.values() if name not in WAITING])
def test_functions_run_on_the_device(no_readback, name):
    assert_like_numpy(no_readback, CALLS[name], FLOATS)


def test_arrays_and_scalars_on_the_left(no_readback):
    assert_like_numpy(no_readback, lambda x: FLOATS - x, FLOATS[::-1])
    assert_like_numpy(no_readback, lambda x: np.float32(2) * x, FLOATS)
    assert_like_numpy(no_readback, lambda x: np.add(x, x, dtype="int16"), np.uint8([200]))
    quantized = vk.asarray(np.int8([1, 2, 3]), quant=vk.Quant(0.5))
    assert (np.float32(1) < quantized).tolist() == [False, False, True]


def test_like_chooses_the_device(lavapipe, swiftshader):
    x = vk.asarray(FLOATS, device=lavapipe)
    assert np.zeros(2, like=x).device is np.zeros_like(x).device is lavapipe


def test_questions_about_shape_and_dtype_read_nothing(no_readback):
    def ask(x):
        sizes = np.shape(x), np.ndim(x), np.size(x), np.size(a=x, axis=1)
        return *sizes, np.result_type(x, 1.0), np.can_cast(x, "int8"), np.iscomplexobj(x)

    assert no_readback(ask, vk.asarray(FLOATS)) == ask(FLOATS)


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (np.poly, r"poly does not run on tensors; call it on tensor.numpy\(\)"),
        (np.frexp, "frexp does not run"),
        (np.logical_or.reduce, "use vk.any"),
        (lambda x: np.power.outer(x, x), "power.outer does not run"),
        (lambda x: np.resize(x, (4, 4)), "resamples images"),
        (lambda x: np.exp(x, dtype="float16"), "astype"),
        (lambda x: np.ravel(x.T, "K"), "vk.transpose"),
        (lambda x: np.reshape(x, 6, order="F"), "vk.transpose"),
        (lambda x: np.sort(x, order="name"), "order="),
    ],
)
def test_what_we_lack_raises_and_names_the_hint(no_readback, call, hint):
    with pytest.raises(vk.DTypeError, match=hint):
        no_readback(call, vk.asarray(FLOATS))


def test_another_librarys_array_has_its_turn():
    class Other:
        def __array_ufunc__(self, *args, **kwargs):
            return "theirs"

        __array_function__ = __array_ufunc__

    x = vk.asarray(FLOATS)
    assert np.add(x, Other()) == np.concatenate([x, Other()]) == "theirs"


def test_numpy_functions_can_be_validated_and_compiled(lavapipe):
    def function(x):
        return np.where(x > 2, np.sqrt(x), np.zeros_like(x)) + np.ones(3, "float32", like=x)

    assert vk.validate(function, vk.Spec((2, 3), "float32")).output == vk.Spec((2, 3), "float32")
    assert_matches(vk.compile(function)(FLOATS), function(FLOATS))


def test_rint_gives_floats(no_readback):
    assert_like_numpy(no_readback, lambda x: np.rint(x) * 2, np.uint8([200]))


def test_a_ufuncs_dtype_is_that_of_its_operands(lavapipe):
    a, b = vk.asarray(np.int16([300])), vk.asarray(np.int16([100]))
    assert_matches(np.maximum(a, b, dtype="int8"), np.int8([100]))


def test_the_modes_of_take(lavapipe):
    x, indices = vk.asarray([10, 20, 30]), [-2, 1, 7]
    for each in (indices, vk.asarray(indices)):
        assert np.take(x, each, mode="clip").tolist() == [10, 20, 30]
        assert np.take(x, each[:2], mode="raise").tolist() == [20, 20]
        with pytest.raises(IndexError, match="index 7"):
            np.take(x, each, mode="raise").numpy()


def test_masked_arrays(lavapipe):
    t, masked = vk.asarray([1.0, 2.0]), np.ma.array([1.0, 2.0])
    assert (masked == t).tolist() == [True, True]
    assert (masked + t).tolist() == (2 * np.ma.array(t)).tolist() == [2, 4]


def test_a_list_of_quantized_elements_is_refused(lavapipe):
    q = vk.asarray(np.int8([4, 6, 9]), quant=vk.Quant(0.125))
    with pytest.raises((vk.DTypeError, ValueError)) as raised:
        np.array([q[0], q[1], q[2]])
    assert "vk.stack" in str(raised.value.__cause__ or raised.value)
    last = q[2]
    assert (np.asarray(last).item(), int(last)) == (9, 1)
    assert np.array([each.stored for each in q]).tolist() == [4, 6, 9]


def test_signed_and_unsigned_sums_divide(lavapipe):
    image, mask = vk.asarray(np.uint8([200, 100, 7])), vk.asarray([True, True, False])
    assert ((image * mask).sum() / mask.sum()).item() == 150
    assert vk.add(np.uint32([2**31]), np.int8([-128]), dtype="float32").item() == 2**31 - 128


def test_dlpack_exports_a_copy(lavapipe):
    assert_matches(np.from_dlpack(vk.asarray(FLOATS)), FLOATS)
    assert np.from_dlpack(vk.asarray(True), copy=True).item() is True
    with pytest.raises(BufferError, match="always a copy"):
        np.from_dlpack(vk.asarray(FLOATS), copy=False)


def test_digitize_refuses_edges_out_of_order(lavapipe):
    with pytest.raises(ValueError, match="sort them"):
        vk.digitize([1, 2], vk.asarray([0, 5, 3])).numpy()
