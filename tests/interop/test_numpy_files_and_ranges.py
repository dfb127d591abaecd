"""The functions that NumPy never hands to a tensor."""

import numpy as np
import pytest

import vkops as vk
from vkops.testing import assert_matches

pytestmark = pytest.mark.usefixtures("lavapipe")


@pytest.mark.parametrize(
    "call",
    [
        lambda m: m.linspace(m.asarray([0, 1j]), 5, 4, axis=1),
        lambda m: m.linspace(0, m.asarray([1.0, 7]), 3, endpoint=False, retstep=True),
        lambda m: m.logspace(0, 3, 4, base=2),
        lambda m: m.logspace(m.asarray([0, 1]), 2, 3, endpoint=False),
        lambda m: m.geomspace(-1000, -1, 4),
        lambda m: m.geomspace(1j, 1000j, 4),
        lambda m: [m.hanning(n) for n in (0, 1, 6)],
    ],
)
def test_ranges(call):
    assert_matches(call(vk), call(np), ulp=8)


@pytest.mark.parametrize("ends", [(0, 1), (1, -0.0), (0j, 1), ([1, 0], 2)])
def test_a_geometric_range_has_no_end_of_zero(ends):
    with pytest.raises(vk.ArgumentError, match="use linspace"):
        vk.geomspace(*ends)


def test_numpy_reads_our_files_and_we_read_its(tmp_path):
    array = np.arange(6).reshape(2, 3) * 1j
    vk.save(tmp_path / "one", vk.asarray(array).T)
    vk.savez(tmp_path / "two", vk.arange(2), named=vk.asarray(True))
    assert_matches(np.load(tmp_path / "one.npy"), array.T)
    with np.load(tmp_path / "two.npz") as both:
        assert {name: x.tolist() for name, x in both.items()} == {"arr_0": [0, 1], "named": True}
    np.savez_compressed(tmp_path / "é 3.npz", turned=np.asfortranarray(array.astype(">c16")))
    assert_matches(vk.load(tmp_path / "é 3.npz")["turned"], array)


def test_a_refused_save_leaves_the_file(tmp_path):
    (path := tmp_path / "kept.npy").write_bytes(b"kept")
    for x in vk.ones(2, "bfloat16"), vk.ones(2, "int8", quant=vk.Quant(0.5)):
        with pytest.raises(vk.DTypeError, match="use pickle"):
            vk.save(path, x)
    assert path.read_bytes() == b"kept"


def test_a_file_of_objects_is_not_unpickled(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    with pytest.raises(ValueError, match="Object arrays"):
        vk.load(tmp_path / "objects.npy")


def test_other_libraries_names_for_reading_back():
    x = vk.arange(3)
    assert_matches([vk.asnumpy(x), x.get(), x.to_numpy()], [np.arange(3)] * 3)
