"""NumPy's own functions, given tensors."""

import numpy as np
import pytest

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
    if not isinstance(expected, list):
        result, expected = [result], [expected]
    assert all(type(each) is vk.Tensor for each in result)
    assert_matches(result, [vk.asarray(each) for each in expected], ulp=8)


def test_every_op_that_has_a_numpy_name_is_reached():
    shared = {name for name in dir(vk) if name[0] != "_" and callable(getattr(np, name, None))}
    known = {*_interop._UFUNCS, *_interop._FUNCTIONS}
    assert {name for name in shared if getattr(np, name) not in known} == {"asarray", "resize"}


@pytest.mark.parametrize("ufunc", _interop._UFUNCS, ids=lambda ufunc: ufunc.__name__)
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


@pytest.mark.parametrize("name", _interop._POSITIONALS)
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
    ("call", "cure"),
    [
        (np.sort, r"sort does not run on tensors; call it on tensor.numpy\(\)"),
        (np.arctan, "arctan does not run"),
        (np.linalg.norm, "norm does not run"),
        (np.where, "both x and y"),
        (np.add.reduce, "use vk.sum"),
        (lambda x: np.add.outer(x, x), "add.outer does not run"),
        (lambda x: np.dot(x, x), "use vk.matmul"),
        (lambda x: np.resize(x, (4, 4)), "resamples images"),
        (lambda x: np.add(x, 1, out=FLOATS.copy()), "immutable"),
        (lambda x: np.add(FLOATS, 1, out=x), "immutable"),
        (lambda x: FLOATS.copy().__iadd__(x), r"a = a \+ t"),
        (lambda x: np.sum(x, 0, None, np.zeros(3)), "immutable"),
        (lambda x: np.exp(x, where=FLOATS > 1), "vk.where"),
        (lambda x: np.exp(x, dtype="float16"), "astype"),
        (lambda x: np.max(x, initial=0), "initial="),
        (lambda x: np.reshape(x, 6, order="F"), "vk.transpose"),
        (lambda x: np.take(x, [9], mode="wrap"), "mode="),
        (lambda x: np.pad(x, 1, "reflect", reflect_type="odd"), "reflect_type="),
    ],
)
def test_what_we_lack_raises_and_names_the_cure(no_readback, call, cure):
    with pytest.raises(vk.DTypeError, match=cure):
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
