"""What is a view in NumPy is one here, and all else is independent."""

import copy
import pickle
import threading

import numpy as np
import pytest
from costs import counted, memory_of

import vkops as vk
from vkops._ops.validation import validate_pure
from vkops.testing._cases import all_cases
from vkops.testing._values import on_device

pytestmark = pytest.mark.usefixtures("lavapipe")
ARRAY = np.arange(24, dtype=np.int32).reshape(2, 3, 4)

# Each is tried with NumPy too, which says whether it is a view and whether it is writeable.
EXPRESSIONS = """x[1]; x[:, 1:]; x[..., ::-2]; x[None]; x[0, 1, 2, ...]; x[[1]]; x[x > 3]; x[:, :0]
x[:]; x[...]; x[()]; list(x)[1]; x[x.argmax() // 12]; x[m.asarray(1)]; x.T; x.mT; x.real; x.imag
x.reshape(6, 4); x[:, 1:].reshape(2, 8); x[:, 1:].reshape(-1); x.T.reshape(-1); x.T.T.reshape(-1)
x[..., ::2].reshape(-1); x[..., ::2].ravel(); x[1].ravel(); x.ravel(); x.flatten(); x.flat[2:5]
x[:1].squeeze(); x.swapaxes(0, 1); x.view('uint8'); x[:, 1].view('int16'); x.view('float32').T
x.view('uint8')[..., 1:13].view('int32'); x.diagonal(); m.diag(x[0]); m.diag(x[0, 0])
m.flip(x); m.fliplr(x); m.flipud(x); m.rot90(x); m.moveaxis(x, 0, 2); m.expand_dims(x, 1)
m.split(x, 2, 2)[1]; m.array_split(x, 2, 1)[0]; m.hsplit(x, 3)[2]; m.vsplit(x, 2)[1]
m.unstack(x, axis=2)[3]; m.atleast_1d(x); m.atleast_3d(x[0]); m.broadcast_to(x, (2, 2, 3, 4))
m.broadcast_to(x, x.shape)[1]; m.broadcast_arrays(x, 1)[0]; m.linalg.diagonal(x); m.ix_(x[0, 0])[0]
m.einsum('ijk->kj', x); m.einsum('ijk->kji', x); m.einsum('ii->i', x[0, :, :3]); m.real(x)
m.asarray(x); m.array(x); m.array(x, copy=None); m.asarray(x, copy=True); m.copy(x); x.copy()
m.ascontiguousarray(x); m.ascontiguousarray(x.T); m.reshape(x, -1, copy=True); copy.copy(x)
copy.deepcopy(x[1]); x.astype('int32'); x.astype('int32', copy=False); +x; m.conj(x); m.round(x)
m.roll(x, 0); m.tile(x, 1); m.pad(x, 0); m.concatenate([x]); m.stack([x]); m.repeat(x, 1, 0)
m.sort(x[:1], 0); m.meshgrid(x[0, 0])[0]; m.meshgrid(x[0, 0], copy=False)[0]; m.nan_to_num(x)
m.clip(x, None, None); m.sum(x, ()); m.maximum.accumulate(x[:1]); pickle.loads(pickle.dumps(x[1]))
""".replace("\n", "; ").split("; ")[:-1]


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("text", EXPRESSIONS)
def test_a_result_shares_memory_where_numpys_does(text, is_compiled):
    def seen(m, x):
        def derive(x):
            return eval(text, {"m": m, "x": x, "copy": copy, "pickle": pickle})

        needs_values = any(each in text for each in ("x > 3", "argmax", "pickle"))
        y = (vk.compile(derive) if m is vk and is_compiled and not needs_values else derive)(x)
        x *= 2
        followed = y.tolist()
        try:
            y[...] = 1
        except ValueError as error:
            return followed, "read-only" in str(error), x.tolist()
        return followed, y.tolist(), x.tolist()

    assert seen(vk, vk.asarray(ARRAY)) == seen(np, ARRAY.copy())


def test_only_the_ops_for_views_share_their_operands_memory():
    views = """asarray astype atleast_1d atleast_2d atleast_3d array_split ascontiguousarray diag
    broadcast_arrays broadcast_to diagonal einsum expand_dims flip fliplr flipud from_dlpack getitem
    hsplit imag ix_ linalg.diagonal linalg.matrix_transpose matrix_transpose moveaxis ravel real
    reshape rot90 sliding_window_view split squeeze swapaxes transpose unstack view
    vsplit""".split()
    for case in {(c.op, c.kind[0]): c for c in all_cases() if not c.waits}.values():

        def call(case=case):
            operands = on_device(case.args, None)
            result = case.function(*operands, **case.kwargs)
            for each in result if isinstance(result, tuple | list) else [result]:
                assert not any(vk.shares_memory(each, operand) for operand in operands), case.op
                is_whole = getattr(each, "_layout", None) is None or not each.ndim
                assert is_whole or case.op == "linalg.svd", case.op  # U and Vh share one result

        assert case.op in views or validate_pure(call)


def test_a_view_costs_nothing():
    x = vk.ones((1024, 1024))
    with counted() as costs:
        views = [x[1:], x.T, vk.flip(x), x[:, 3], x.diagonal(), vk.broadcast_to(x, (99, *x.shape))]
        views += [*x, *vk.split(x, 4, 1), x[2:].reshape(-1), x.view("int8")]
        assert views[0].numpy().shape == (1023, 1024)
    assert (costs.dispatches, costs.nbytes) == (0, 0)


@pytest.mark.parametrize(
    "function",
    [
        lambda u: u[2:] - u[:-2],
        lambda u: u[:, 2:] - u[:, :-2],
        lambda u: u @ u.T,
        lambda u: u[::2].max(1),
        lambda u: u.T.copy(),
        lambda u: u[3:, ::-1][5, 7],
    ],
)
@pytest.mark.lavapipe_only
def test_an_op_reads_a_view_in_place(function):
    array = np.random.default_rng(0).integers(9, size=(256, 256)).astype(np.float32)
    u = vk.asarray(array)
    with counted() as costs:
        result = function(u)
    assert (costs.dispatches, result.tolist()) == (1, function(array).tolist())


def test_the_copy_of_a_view_is_kept_until_its_storage_changes():
    x = vk.asarray([[3, 1], [2, 4]])
    turned = x.T

    def sort():
        with counted() as costs:
            result = vk.sort(turned)
        return costs.dispatches, result.tolist()

    (first, before), (second, _) = sort(), sort()
    x[0, 0] = 0
    assert (first - second, before, sort()) == (1, [[2, 3], [1, 4]], (first, [[0, 2], [1, 4]]))


def test_packed_weights_follow_a_write_through_any_view():
    x, w = vk.ones((40, 64), "int8"), vk.ones((64, 32), "int8")
    turned = w.T
    assert vk.linear(x, turned)[0, :2].tolist() == [64, 64]
    column = w[:, 1]
    column += 1
    assert vk.linear(x, turned)[0, :2].tolist() == (x @ w)[0, :2].tolist() == [64, 128]


@pytest.mark.lavapipe_only
def test_a_view_of_a_storage_past_the_shaders_reach(lavapipe):
    x = vk.zeros(lavapipe.limits.max_buffer_range // 4 + 1024, "int32")
    tail = x[-8:]
    tail += vk.arange(8)
    assert (x[-3:] * 2).tolist() == [10, 12, 14]


def test_bytes_seen_as_bools():
    raw = vk.asarray([0, 2, 255], "uint8")
    flags = raw.view(bool)
    raw[0] = 4
    flags[1] = False
    assert (flags.astype("int8").tolist(), raw.tolist()) == ([1, 0, 1], [4, 0, 255])
    with pytest.raises(ValueError, match="read-only"):
        (raw > 0).view("uint8")[0] = 2


def test_views_of_quantized_tensors():
    q = vk.quantize([[1.0, 2.0], [3.0, 4.0]], vk.Quant([0.5, 0.25], axis=1), "int8")
    q.T[1][0] = 1.0
    q.stored[1, 0] = 20
    assert vk.dequantize(q).tolist() == [[1, 1], [10, 4]]


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T, lambda x: x[:, 1:, ::-1]])
def test_flat(view):
    def seen(x):
        y = view(x)
        y.flat[1], y.flat[[0, -1]] = 50, [60, 70]
        y.flat[::5] += 100
        read = [int(y.flat[3]), y.flat[2:4].tolist(), [*map(int, y.flat)], len(y.flat)]
        before = x.tolist()
        y.flat = 7
        return read, before, x.tolist()

    assert seen(vk.asarray(ARRAY)) == seen(ARRAY.copy())
    flat = view(vk.asarray(ARRAY)).flat
    assert vk.sum(flat + 1).item() == vk.sum(flat).item() + len(flat)


def test_reshape_can_insist_on_a_view():
    with pytest.raises(ValueError, match="without a copy"):
        vk.asarray(ARRAY).T.reshape(-1, copy=False)


def test_a_pickled_view_holds_its_own_elements():
    view = vk.arange(10**5)[::-25000]
    assert len(data := pickle.dumps(view)) < 300
    assert pickle.loads(data).tolist() == [99999, 74999, 49999, 24999]


def test_scalars():
    x = vk.asarray([3, 1, 2])
    picked, total = x[0], x.sum()
    x += 1
    same = total
    total += 10
    assert [str(picked), f"{same}", str(total), str(x.mean() / 10)] == ["3", "6", "16", "0.3"]
    assert ({picked: "a"}[3], {same, 6, x[1] * 3}, [0] * picked, picked * (1,)) == (
        "a",
        {6},
        [0, 0, 0],
        (1, 1, 1),
    )
    assert hash(pickle.loads(pickle.dumps(picked))) == hash(picked.astype("int8").copy()) == 3
    picked[None][0] = 9
    assert picked.item() == 3
    with pytest.raises(TypeError, match=r"vk\.array"):
        vk.add(1, 1, out=picked)


@pytest.mark.parametrize("run", [lambda f: f, vk.compile], ids=["eager", "compiled"])
def test_an_assignment_to_a_scalar_changes_it_alone(run):
    def capped(x, given):
        picked = x[1]
        earlier = picked + 0, picked.copy(), vk.asarray(picked), picked[()]
        picked[picked > 1] = given[...] = 7
        return picked, *earlier

    x, given, function = vk.arange(3) * 2, vk.arange(3).sum(), run(capped)
    for _ in range(2):
        assert [each.item() for each in function(x, given)] == [7, 2, 2, 2, 2]
    assert (x.tolist(), given.item()) == ([0, 2, 4], 7)


def test_assigning_to_the_shape_reshapes_one_tensor():
    x = vk.arange(6)
    view, doubled = x[:], vk.compile(lambda: x * 2)
    for shape in (2, 3), 6, (3, -1), (1, 6):
        x.shape = shape
        x += 1
        assert doubled().tolist() == (view.reshape(shape) * 2).tolist()
    assert view.tolist() == [4, 5, 6, 7, 8, 9]
    with pytest.raises(vk.ArgumentError, match="without a copy"):
        vk.ones((2, 3)).T.shape = 6
    with pytest.raises(vk.ArgumentError, match="use reshape"):
        vk.compile(lambda y: setattr(y, "shape", 6))(x)


@pytest.mark.parametrize(
    "make",
    [
        lambda: vk.zeros(()),
        lambda: vk.asarray(0),
        lambda: vk.array(vk.zeros(2).sum()),
        lambda: vk.zeros(1).reshape(()),
        lambda: vk.zeros(2)[1, ...],
        lambda: vk.zeros(()).astype("int8").copy(),
        lambda: copy.copy(vk.zeros(())),
    ],
)
def test_an_array_of_rank_0_is_no_scalar(make):
    x = same = make()
    x += 1
    assert (same.item(), hash(x + 1)) == (1, 2)
    with pytest.raises(TypeError, match="unhashable"):
        hash(x)


def test_a_scalar_stays_on_the_device():
    x = vk.arange(9)
    with counted() as costs:
        x[x.argmin()] = x[x.argmax()] + x.sum()
    assert (costs.submissions, x[0].item()) == (0, 44)


def test_queued_work_keeps_the_old_values(driver):
    x, sums = vk.zeros(1000, "int32"), []
    for part in vk.split(x, 50):
        part += 1
        sums.append(x.sum())
    assert [total.item() for total in sums] == list(range(20, 1001, 20))


def test_the_tensor_may_be_its_own_value_and_index():
    x = vk.arange(1000)
    x[::-1] = x
    assert x.tolist() == list(range(1000))[::-1]
    x[x] = x
    assert x.tolist() == list(range(1000))
    x, y = vk.ones(3), vk.zeros(3)
    x[...] = y
    x[0] += 2
    assert (x.tolist(), y.tolist()) == ([2, 0, 0], [0, 0, 0])


def test_a_number_is_not_fused_with_its_old_value():
    gain = vk.asarray(2.0)
    gain[()] = 3
    assert vk.compile(lambda x: x * gain)(vk.ones(1)).item() == 3


def test_a_row_of_a_large_tensor_takes_no_copy_and_no_submission():
    x, row = vk.zeros((2, 2**13, 1024)), vk.ones(1024)
    position, rows, where = vk.asarray(5), vk.asarray([1, 2]), memory_of(x)
    with counted() as costs:
        for _ in range(5):
            x[1, 3] = x[1][position] = x[1:][0, rows] = x[0, 4] + row
    assert (costs.submissions, memory_of(x), costs.nbytes < 2**22) == (0, where, True)
    assert x[1, :7, 9].tolist() == [0, 1, 1, 1, 0, 1, 0]


@pytest.mark.parametrize("columns", [300, 2**15])
def test_threads_lose_no_update(columns):
    x = vk.zeros((4, columns), "int32")

    def work(number, whole=x):
        row = x[number]
        for step in range(100):
            whole += 1
            row[step] += 1000
            x.T.astype("int32").sum()

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (x.numpy()[:, 100:] == 400).all()
    assert (x.numpy()[:, :100] > 1000).all()


def test_validate_checks_an_assignment_and_changes_nothing():
    kept = vk.zeros(3)

    def assign(x, value):
        x[1:] = kept[1:] = value
        return x

    assert vk.validate(assign, vk.Spec(3, "int8"), 1).output == vk.Spec(3, "int8")
    assert "does not broadcast" in vk.validate(assign, kept, vk.Spec(3, "int8")).reason
    assert "read-only" in vk.validate(assign, vk.broadcast_to(kept, 3), 1).reason
    assert kept.tolist() == [0, 0, 0]
