"""einsum, tensordot and linalg, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vkops as vk
from vkops._dtypes import DTYPES
from vkops.testing import assert_matches


def small(shape, dtype="int32"):
    """Values whose sums of products are exact in any dtype, or wrap alike."""
    return np.random.default_rng(sum(shape)).integers(0, 4, shape).astype(dtype)


def check_einsum(subscripts, *arrays):
    expected = np.asarray(np.einsum(subscripts, *arrays))
    assert_matches(vk.einsum(subscripts, *(vk.asarray(a) for a in arrays)), expected)


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ii", [(3, 3)]),
        ("iji->ji", [(3, 2, 3)]),
        ("bA", [(2, 3)]),
        ("", [()]),
        (",i", [(), (3,)]),
        ("ij,jk", [(2, 0), (0, 3)]),
        ("ij,jk->ik", [(2, 1), (4, 3)]),
        ("bhqd, bhkd -> bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk", [(5, 1, 2, 3), (4, 3, 2)]),
        ("i...,i...->...", [(3, 2), (3, 4, 1)]),
        ("ij->...ji", [(3, 2)]),
        ("i,ij,jk,k", [(2,), (2, 3), (3, 4), (4,)]),
    ],
    ids=str,
)
def test_einsum(lavapipe, subscripts, shapes):
    check_einsum(subscripts, *map(small, shapes))


@pytest.mark.slow
@settings(max_examples=60)
@given(st.lists(st.text("abcd", max_size=3), min_size=1, max_size=3), st.data())
def test_random_subscripts(lavapipe, terms, data):
    letters = data.draw(st.permutations(sorted(set("".join(terms)))))
    result = "".join(letters[data.draw(st.integers(0, len(letters))) :])
    arrays = [small([" abcd".index(letter) for letter in term]) for term in terms]
    check_einsum(f"{','.join(terms)}->{result}", *arrays)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_products_have_numpys_dtype(lavapipe, dtype):
    a, b = small((3, 5), dtype), small((5, 3), dtype)
    if np.issubdtype(dtype, np.integer):
        a, b = ~a, ~b + np.iinfo(dtype).max // 3
    x, y = vk.asarray(a, dtype), vk.asarray(b, dtype)
    expected = np.asarray(a @ b, dtype)
    assert_matches(vk.dot(x, y), expected)
    assert_matches(vk.vecdot(x, y.T), np.diagonal(expected))


def test_a_chain_never_makes_its_outer_product(lavapipe):
    column, row = vk.ones((2000, 1)), vk.ones((1, 2000))
    chain = vk.compile(lambda a, b, c: vk.einsum("ij,jk,kl->il", a, b, c))
    assert chain(column, row, column)[0].item() == 2000
    assert max(each.output.size for each in chain.explain(column, row, column)) == 2000


def test_short_floats_are_summed_in_float32(lavapipe):
    x = vk.full(4, 300, "float16")
    assert_matches(vk.linalg.norm(x), np.array(600, np.float16))
    assert vk.vecdot(x, x * vk.asarray([1, -1, 1, -1], "float16")).item() == 0


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda x: vk.einsum("ij,jk", x), "names 2 operands, and 1"),
        (lambda x: vk.einsum("i", x), "operand of rank 2"),
        (lambda x: vk.einsum("i1", x), "only letters"),
        (lambda x: vk.einsum("ij->k", x), "in an operand"),
        (lambda x: vk.einsum("ij->ii", x), "there once"),
        (lambda x: vk.einsum("...j->j", x), 'needs "..."'),
        (lambda x: vk.einsum("ii", x), "one size"),
        (lambda x: vk.einsum("ij,jk", x, x), "'j' has both size 3 and size 2"),
        (lambda x: vk.einsum(x, [0, 1]), "must be text"),
        (lambda x: vk.dot(x, x), "dot: .*equal sizes"),
        (lambda x: vk.tensordot(x, x, 3), "too many"),
        (lambda x: vk.vecdot(x, x[:, :1]), "equally long"),
        (lambda x: vk.dot(x.astype("int8").with_quant(vk.Quant(1)), x.T), "dequantize"),
        (lambda x: vk.linalg.norm(x, 3), "any sign"),
        (lambda x: vk.linalg.matrix_power(x, -1), "square"),
    ],
)
def test_bad_arguments(lavapipe, call, pattern):
    with pytest.raises(vk.VkopsError, match=pattern):
        call(vk.zeros((2, 3)))
