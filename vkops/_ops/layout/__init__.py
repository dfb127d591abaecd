"""Ops that move elements without changing them."""

from vkops._ops.layout.blocks import batch_to_space, depth_to_space, space_to_batch, space_to_depth
from vkops._ops.layout.joining import concatenate, stack
from vkops._ops.layout.padding import pad
from vkops._ops.layout.picking import gather_nd, take
from vkops._ops.layout.repeating import broadcast_to, copy, tile
from vkops._ops.layout.reshaping import expand_dims, reshape, squeeze
from vkops._ops.layout.slicing import flip, split
from vkops._ops.layout.transposing import moveaxis, swapaxes, transpose

__all__ = [
    "batch_to_space",
    "broadcast_to",
    "concatenate",
    "copy",
    "depth_to_space",
    "expand_dims",
    "flip",
    "gather_nd",
    "moveaxis",
    "pad",
    "reshape",
    "space_to_batch",
    "space_to_depth",
    "split",
    "squeeze",
    "stack",
    "swapaxes",
    "take",
    "tile",
    "transpose",
]
