"""Makes lavapipe behave as GPUs may, by editing each shader, so that tests notice what it hides."""

from dataclasses import replace
from typing import NamedTuple

from ci.imitations.indices import check_indices
from ci.imitations.matrices import keep_loops, widen_bfloat16
from ci.imitations.order import reverse_order
from ci.imitations.subgroups import WideSubgroups
from vkops import Device
from vkops._capabilities import Chip, Fragment, Trait, Vendor


class Model(NamedTuple):
    kind: str
    vendor: Vendor
    cores: int
    subgroup_size: int
    shared_bytes: int
    matrices: tuple[int, int, int] | None = None  # m, n and k for 16-bit floats
    byte_depth: int = 0  # k for int8


MODELS = {
    "nvidia": Model("discrete", Vendor.NVIDIA, 28, 32, 49152, (16, 8, 16), 32),
    "amd": Model("discrete", Vendor.AMD, 96, 64, 65536, (16, 16, 16), 16),
    "adreno": Model("integrated", Vendor.QUALCOMM, 0, 128, 32768),
}


def imitating(lavapipe: Device, name: str) -> Device:
    """It plans as that GPU, has its subgroups and matrices, runs backwards and checks indices."""
    model, own = MODELS[name], lavapipe._capabilities
    fragments = []
    if model.matrices:
        m, n, k = model.matrices
        fixed = [Fragment(m, n, k, each, each, "float32") for each in ("float16", "bfloat16")]
        fixed.append(Fragment(m, n, model.byte_depth, "int8", "int8", "int32"))
        fragments = [*fixed, *(replace(each, flexible=True) for each in fixed)]
    size = model.subgroup_size
    return lavapipe._with(
        kind=model.kind,
        chip=Chip(model.vendor, cores=model.cores, least_subgroup=size, longest_fragment=1024),
        limits=replace(own.limits, subgroup_size=size, max_shared_bytes=model.shared_bytes),
        traits=own.traits | {Trait.FAST_DOT_PRODUCT, Trait.BFLOAT16_MATRICES},
        fragments=tuple(fragments),
        rewrites=(check_indices, keep_loops, widen_bfloat16, WideSubgroups(size), reverse_order),
    )
