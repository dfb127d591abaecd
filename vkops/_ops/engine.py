"""Runs an op: look its plan up, or check and plan it; then record it."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ParamSpec, TypeVar

from vkops._arguments import Shape
from vkops._dtypes import BOOL, UINT8, is_complex
from vkops._errors import ArgumentError, ComplexError, DTypeError, QuantError
from vkops._kernels.index_map import Axis, IndexMap
from vkops._kernels.task import Alias, Task
from vkops._keys import OWN_KEYS, value_key
from vkops._native import Eager
from vkops._runtime.device import Device
from vkops._runtime.launch import Launch
from vkops._spec import Spec, check_limits, is_compressed
from vkops._storage import Layout, Storage
from vkops._tensor import Tensor
from vkops._tracing import Recorder, is_validating, tracing

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_TAKE_COMPRESSED: set[Callable[..., Any]] = {Alias}
_TAKE_COMPLEX: set[Callable[..., Any]] = {Alias}
_LEAST_STRETCHED = 2  # elements; a single one is read as a scalar is

_eager = Eager(Tensor, Storage, Device, Launch, OWN_KEYS, value_key)


def apply(check: Callable[..., Task], operands: Sequence[Tensor], *attributes: Any) -> Tensor:
    """Run the task that `check(*operand_specs, *attributes)` returns.

    `check` is a module-level function, and pure: it runs once per device, specs and attributes.
    """
    operands = tuple(operands)
    result = None if tracing() else _eager.repeat(check, operands, attributes)
    return apply_several(check, operands, *attributes)[0] if result is None else result


def apply_several(
    check: Callable[..., Task], operands: Sequence[Tensor], *attributes: Any
) -> list[Tensor]:
    """As `apply`, with a tensor for each of the task's outputs."""
    if context := tracing():
        operands = [context.operand(x if context.reads_views else dense(x)) for x in operands]
    planned = plan(check, tuple(operands), attributes)
    if planned is None:
        return _apply_elsewhere(check, operands, attributes)
    key, launch, operands = planned
    return context.run(key, launch, operands) if context else run(launch, operands)


def run(launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
    device = operands[0]._storage.owner
    leases = launch.run([operand._storage.memory for operand in operands])
    pairs = zip(launch.outputs, leases, strict=True)
    return [Tensor._of(spec, Storage(device, lease)) for spec, lease in pairs]


def plan(
    check: Callable[..., Task], operands: tuple[Tensor, ...], attributes: tuple[Any, ...]
) -> tuple[Hashable, Launch, tuple[Tensor, ...]] | None:
    """A call's key and plan, and its operands, with a copy for each view that the plan cannot read
    in place. None unless they are all on one device.
    """
    key = _eager.key(check, operands, attributes)
    if key is None:
        return None
    device = operands[0].device
    found = device._launches.get(key) or _prepare(key, check, operands, attributes)
    if isinstance(found, Launch):
        return key, found, operands
    copies = tuple(dense(x) if place in found else x for place, x in enumerate(operands))
    return plan(check, copies, attributes)


def _prepare(
    key: Hashable, check: Callable[..., Task], operands: Sequence[Tensor], attributes: Sequence[Any]
) -> Launch | frozenset[int]:
    device = operands[0].device
    family, shape = _family(key, check, operands)
    if isinstance(like := device._launches.get(family), Launch) and like.stretchable:
        output = Spec(shape, like.output.dtype, like.output.quant)
        if output.size <= like.stretchable.most:
            specs = [x._spec for x in operands]
            launch = like.stretched(output, functools.partial(check, *specs, *attributes))
            return device._launches.remember(key, launch)
    task, declined = _checked(check, operands, attributes), set()
    for place, x in enumerate(operands):
        if not is_dense(x) and place not in task.unread:
            if reading := _through_view(task, place, x):
                task = reading
            else:
                declined.add(place)
    if declined:
        return device._launches.remember(key, frozenset(declined))
    sizes = [*map(storage_bytes, operands)], [x.nbytes for x in operands]
    stretches = family is not None and not _is_per_channel(task.output)
    if (launch := device._prepare(key, task, *sizes, stretches)).stretchable:
        device._launches.remember(family, launch)
    return launch


def _is_per_channel(spec: Spec) -> bool:
    return spec.quant is not None and spec.quant.axis is not None


def _family(key: Any, check: Any, operands: Sequence[Tensor]) -> tuple[Hashable, Shape]:
    """A key without the one shape that the operands have, if their plan can serve other shapes."""
    if not hasattr(check, "takes_any_shape"):
        return None, ()
    shape: Shape = ()
    kinds = []
    for x in operands:
        spec = x._spec
        if not is_dense(x) or _is_per_channel(spec):
            return None, ()
        if spec.ndim:
            if spec.size < _LEAST_STRETCHED or (shape and spec.shape != shape):
                return None, ()
            shape = spec.shape
        kinds.append((spec.dtype, spec.quant, not spec.ndim))
    return ((check, *kinds, *key[key.index(None) :]), shape) if shape else (None, ())


def takes_any_shape(check: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark an elementwise check that looks at shapes only to broadcast them."""
    check.takes_any_shape = True  # type: ignore[attr-defined]
    return check


def _through_view(task: Task, place: int, x: Tensor) -> Task | None:
    layout, device = x._layout, x.device._capabilities
    if layout is None or layout.has_raw_bools or not x.size or not task.output.size:
        return None
    view = layout.view(x._spec)
    if view is None or layout.storage_bytes > device.limits.max_buffer_range:
        return None
    if isinstance(task, Alias):
        return _check_gathered(view.source, x._spec, layout)
    return task.with_view(place, view, device)


def is_dense(x: Tensor) -> bool:
    """Whether a kernel can take the whole of its storage for it."""
    layout = x._layout
    return layout is None or (layout.index_map is None and not layout.has_raw_bools)


def storage_bytes(x: Tensor) -> int:
    layout = x._layout
    return x.nbytes if layout is None or layout.index_map is None else layout.storage_bytes


def dense(x: Tensor) -> Tensor:
    """`x` if it is dense. Else a copy to read, which it keeps until its storage changes."""
    return x if is_dense(x) else derived(x, dense, lambda: gathered(x))


def gathered(x: Tensor) -> Tensor:
    """A view's elements, in a storage of their own."""
    layout = x._layout
    assert layout is not None
    if layout.has_raw_bools or (view := layout.view(x._spec)) is None:
        raw = dense(as_bytes(x))
        raw = raw != 0 if x.dtype == BOOL else raw
        return Tensor._of(x._spec, raw._storage)
    return apply(_check_gathered, (Tensor._of(view.source, x._storage),), x._spec, layout)


def as_bytes(x: Tensor) -> Tensor:
    """A view of each element's bytes, along one more axis."""
    layout, size = x._layout, x.itemsize
    spec = Spec((*x.shape, size), UINT8)
    if layout is None or (own := layout.index_map) is None:
        return Tensor._of(spec, x._storage)
    index_map = IndexMap((*own.axes, Axis(size, 1)), own.offset)
    return Tensor._of(spec, x._storage, Layout.of(index_map, layout.storage_bytes, True, False))


def takes_complex(check: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a check that knows complex elements, or only moves bytes. No other is shown any."""
    _TAKE_COMPLEX.add(check)
    return check


def refuse_complex(check: Callable[..., Any], specs: Sequence[Spec]) -> None:
    if check not in _TAKE_COMPLEX and any(is_complex(spec.dtype) for spec in specs):
        raise ComplexError("it takes no complex numbers; pass .real, .imag or abs() of them")


@takes_complex
def _check_gathered(source: Spec, output: Spec, layout: Layout) -> Task:
    from vkops._kernels.layout.remap import remap  # it would slow `import vkops`

    view = layout.view(output)
    assert view is not None
    return remap(source, output, view.index_map)


def alias(x: Tensor) -> Tensor:
    """An independent tensor of the same values. It shares memory until either is written to."""
    if x._layout is None and not tracing() and type((storage := x._storage).owner) is Device:
        return Tensor._of(x._spec, Storage(storage.owner, storage.memory, storage.version))
    return apply(Alias, (x,))


def derived(x: Tensor, key: Hashable, make: Callable[[], Result]) -> Result:
    """`make()`, computed once for this key and x's values, and freed with `x`.

    The result must not refer to `x` itself, or only the garbage collector can free them.
    """
    if is_validating():  # what it makes may have no values
        return make()
    if context := tracing():
        x = context.operand(x)
    version = x._storage.current()
    if x._derived is None or x._derived[0] is not version:
        x._derived = version, {}
    known = x._derived[1]
    if key not in known:
        known[key] = make()
    result: Result = known[key]
    return result


def _checked(
    check: Callable[..., Task], operands: Sequence[Tensor], attributes: Sequence[Any]
) -> Task:
    specs = [operand._spec for operand in operands]
    refuse_compressed(check, specs)
    refuse_complex(check, specs)
    task = check(*specs, *attributes)
    refuse_complex(check, task.outputs)
    refuse_compressed(check, task.outputs)
    for spec in task.outputs:
        check_limits(spec)
    return task


def takes_compressed(check: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a check that knows 4-bit elements and scales in blocks. No other is shown any."""
    _TAKE_COMPRESSED.add(check)
    return check


def refuse_compressed(check: Callable[..., Any], specs: Sequence[Spec]) -> None:
    for spec in () if check in _TAKE_COMPRESSED else filter(is_compressed, specs):
        if spec.quant and spec.quant.block_size:
            raise QuantError(
                "scales in blocks are for the weights of linear, matmul and embedding; for other "
                "ops use vk.dequantize, or .stored"
            )
        raise DTypeError(
            f"{spec.dtype} is for the weights of linear, matmul and embedding; compute in another "
            "dtype, and convert with astype, quantize or dequantize"
        )


def _apply_elsewhere(
    check: Callable[..., Task], operands: Sequence[Tensor], attributes: Sequence[Any]
) -> list[Tensor]:
    for operand in operands:
        if isinstance(recorder := operand._storage.owner, Recorder):
            call = check, *(each._spec for each in operands), value_key(attributes)
            task = recorder.checked(call, lambda: _checked(check, operands, attributes))
            return recorder.record(task, operands)
    raise mixed_devices(operands)


def mixed_devices(operands: Sequence[Tensor]) -> ArgumentError:
    names = " and ".join(map(repr, dict.fromkeys(operand.device for operand in operands)))
    return ArgumentError(f"the operands are on {names}; move them to one with to_device")
