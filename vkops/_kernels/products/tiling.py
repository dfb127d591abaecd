"""What a dispatch tells a product's kernel about its tile."""

from dataclasses import replace

from vkops._kernels.common import with_subgroups, with_vectors
from vkops._kernels.products import tiles
from vkops._kernels.products.geometry import Geometry, Windows
from vkops._kernels.products.problem import Problem
from vkops._kernels.products.shaders import Shader
from vkops._plan import Dispatch, Value
from vkops._variants import Kernel, Tile


def flavoured(dispatch: Dispatch, shader: Shader, problem: Problem, tile: Tile) -> Dispatch:
    """`dispatch` on the twin of its shader that suits the device."""
    if tile.kernel is Kernel.COOPERATIVE:
        dispatch = replace(dispatch, subgroup_size=problem.subgroup_size)
    elif tile.kernel is Kernel.DIRECT and tile.along > 1:
        dispatch = with_subgroups(dispatch, problem.device)
    return (
        replace(dispatch, shader=with_vectors(dispatch.shader, problem.device))
        if shader.longs
        else dispatch
    )


def tile_constants(problem: Problem, tile: Tile, *, w_across: bool) -> dict[str, int]:
    geometry, step = problem.geometry, problem.step(tile)
    constants: dict[str, int] = {
        "WORKGROUP": problem.workgroup(tile),
        "TILE_ROWS": tile.rows,
        "TILE_COLUMNS": tile.columns,
        "DOWN": tile.down,
        "ACROSS": tile.across,
    }
    unrolled = {"UNROLLED": problem.device.kind != "cpu"}
    if isinstance(geometry, Windows) and geometry.depthwise:
        constants["TAPS_DOWN"], constants["TAPS_ACROSS"] = (max(n, 1) for n in problem.taps(tile))
        strips = {"STRIDE": geometry.stride[1], "DILATION": geometry.dilation[1]}
        return constants | (strips if tile.rows > tile.down else {})
    if tile.kernel is Kernel.DIRECT:
        span = tile.along * (tile.across if w_across and tile.along > 1 else 1)
        constants |= unrolled | {"SHARERS": tile.along, "TEAM_SPAN": span, "STACK": tile.stack}
        constants |= {"OVERRUNS": False, "ONE_COLUMN": geometry.columns == 1}
        if (weights := problem.weights) and problem.in_whole_vectors(tile):
            constants["SHARING"] = weights.sharing
            constants["OVERRUNS"] = geometry.depth % weights.per_vector > 0
        return constants
    staging = problem.staging(tile, w_across=w_across)._asdict()
    constants |= {name.upper(): value for name, value in staging.items()}
    constants |= {
        "VECTORS": tile.vectors,
        "STAGES": tile.stages,
        "OVERRUNS": geometry.depth % step > 0,
    }
    if fragment := problem.fragment_of(tile):
        return constants | {
            "M": fragment.m,
            "N": fragment.n,
            "K": fragment.k,
            "ROOM": problem.staged_vectors(tile, w_across=w_across),
        }
    return constants | unrolled | {"STRETCH": tiles.stretch(problem, tile)}


def tile_push(geometry: Geometry, tile: Tile) -> dict[str, Value]:
    if isinstance(geometry, Windows) and geometry.depthwise:
        return geometry.in_strips(tile.rows // tile.down)
    return {}
