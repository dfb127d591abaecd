"""Edits of a graph that leave every bit of its results as it was.

Equal ops share one task, and the passes keep it so. A model's many like layers are then fused,
planned and linked only once.
"""

from vkops._compiler.graph import Graph
from vkops._compiler.passes.elementwise import fuse_elementwise
from vkops._compiler.passes.epilogues import fuse_epilogues
from vkops._compiler.passes.layouts import fold_layouts
from vkops._compiler.passes.outputs import fuse_outputs
from vkops._compiler.passes.prologues import fuse_prologues
from vkops._compiler.passes.repeats import drop_repeats
from vkops._compiler.passes.rows import fuse_norms, fuse_siblings
from vkops._compiler.passes.updates import (
    fuse_assigned_values,
    overwrite_arguments,
    update_in_place,
)


def optimize(graph: Graph) -> None:
    for each in (drop_repeats, fold_layouts, fuse_elementwise, fuse_epilogues, fuse_prologues):
        each(graph)
    fuse_siblings(graph)
    fuse_norms(graph)
    update_in_place(graph)  # late, as it counts on the order of reads
    fuse_assigned_values(graph)
    fuse_outputs(graph)  # late, as no other kernel can take in such a chain
    overwrite_arguments(graph)
