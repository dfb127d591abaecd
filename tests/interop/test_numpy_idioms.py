"""Lines from ordinary programs, run with NumPy and with vkops under its name."""

import numpy as np
import pytest

import vkops as vk
from vkops.testing import assert_matches

DATA = np.float32([[3, 1, 2], [0, 5, 4]])
IDIOMS = {
    "mgrid": lambda np, x: np.mgrid[-1:1:3j, 2:8:3],
    "mgrid of one range": lambda np, x: np.mgrid[:3],
    "ogrid": lambda np, x: np.ogrid[:2, 1:4],
    "r_": lambda np, x: np.r_[0, x[0], 2:4],
    "c_": lambda np, x: np.c_[np.ones(len(x)), x],
    "running maximum": lambda np, x: np.maximum.accumulate(x.ravel()),
    "running minimum": lambda np, x: np.minimum.accumulate(x, axis=1),
    "differences of all pairs": lambda np, x: np.subtract.outer(x[0], x),
    "flat": lambda np, x: x.flat[1::2],
    "spellings": lambda np, x: np.degrees(np.array(x, np.int_, copy=True)).astype(np.bool_),
    "delete by a tensor": lambda np, x: np.delete(x, x.argmax()),
    "delete nothing": lambda np, x: np.delete(x, [], 0),
    "insert by a tensor": lambda np, x: np.insert(x, x[0].argmin(), x[:, 0], 1),
    "insert into nothing": lambda np, x: np.insert(x[:0], 0, 1, 0),
    "NaN is passed over": lambda np, x: np.nanstd(np.where(x > 4, np.nan, x), 1, ddof=1),
    "a computed axis": lambda np, x: np.average(x, x[0].argmin(), [1, 2, 1]),
    "computed edges": lambda np, x: np.histogram(x, [x.min(), x.mean(), x.max()]),
    "computed quantiles": lambda np, x: np.percentile(x, [x.min(), x.max() * 10]),
}


@pytest.mark.parametrize("idiom", IDIOMS.values(), ids=IDIOMS)
def test_an_idiom_gives_numpys_result(lavapipe, idiom):
    actual, expected = idiom(vk, vk.asarray(DATA)), idiom(np, DATA)
    if not isinstance(expected, tuple):
        actual, expected = [actual], [expected]
    assert_matches(list(actual), [vk.asarray(each) for each in expected], ulp=4)


def test_editing_compiles_and_keeps_the_quantization(lavapipe):
    def edit(x):
        return vk.insert(vk.delete(x, 0, 1), [2, 0], 7, 1)

    q = vk.quantize(DATA, vk.Quant(0.5, -3), "int8")
    assert vk.dequantize(vk.compile(edit)(q)).tolist() == [[7, 1, 2, 7], [7, 5, 4, 7]]
    assert vk.validate(edit, q.spec).output == vk.Spec((2, 4), "int8", q.quant)


def test_a_difference_of_order_0_is_a_new_tensor(lavapipe):
    x = vk.asarray(DATA)
    result = vk.diff(x, 0)
    result[...] = 0
    assert_matches(x, DATA)


def test_text_and_bytes(lavapipe):
    assert "#" * vk.asarray(3) == "###"
    assert vk.asarray(DATA).tobytes() == DATA.tobytes()


def test_a_star_import_leaves_pythons_bool_and_pow():
    names = {}
    exec("from vkops import *", names)
    assert {"add", "bool", "pow"} & names.keys() == {"add"}


def test_shuffle_assigns_a_permutation(lavapipe):
    x = vk.arange(20)
    vk.random.default_rng(1).shuffle(x)
    assert x.tolist() == vk.random.default_rng(1).permutation(20).tolist()
    x.sort()
    vk.random.default_rng(1).shuffle(x[:5])
    assert x.tolist() == [*vk.random.default_rng(1).permutation(5).tolist(), *range(5, 20)]


def test_integers_between_arrays_of_bounds(lavapipe):
    def draw():
        return vk.random.default_rng(1).integers([-2, 7], [0, 7], (99, 2), "int8", endpoint=True)

    assert [set(column) for column in draw().T.tolist()] == [{-2, -1, 0}, {7}]
    assert vk.compile(draw)().tolist() == draw().tolist()


def test_exponential_has_its_mean_and_median(lavapipe):
    waits = vk.random.default_rng(1).exponential([1, 5], (10_000, 2)).numpy()
    np.testing.assert_allclose(waits.mean(0), [1, 5], rtol=0.05)
    np.testing.assert_allclose(np.median(waits, 0) / np.log(2), [1, 5], rtol=0.05)


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (lambda: vk.cumsum(DATA, where=DATA > 1), "vk.where"),
        (lambda: vk.asarray(DATA).flatten("F"), "vk.transpose"),
        (lambda: vk.asarray(DATA).reshape(6, order="F"), "vk.transpose"),
        (lambda: vk.ma, "use numpy.ma"),
        (lambda: vk.random.zipf, "draw with NumPy"),
        (lambda: vk.random.default_rng().zipf, "NumPy's generator"),
        (lambda: vk.random.default_rng().shuffle([1, 2]), "use permutation"),
        (lambda: vk.random.default_rng().integers([1, 0]), "from 1 to 2"),
        (lambda: vk.random.default_rng().integers([300], dtype="int8"), "fit int8"),
        (lambda: vk.mgrid[3], "start:stop:step"),
        (lambda: vk.r_["0,2", [1]], "use concatenate"),
    ],
)
def test_what_is_missing_names_the_hint(lavapipe, call, hint):
    with pytest.raises((AttributeError, TypeError, vk.VkopsError), match=hint):
        call()
