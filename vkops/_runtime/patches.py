"""Edits a shader's SPIR-V: once for the device, and then for each pipeline's constants."""

import functools
from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple

from vkops._capabilities import Capabilities, Driver, Trait
from vkops._runtime.addresses import use_addresses
from vkops._runtime.editor import Editor
from vkops._runtime.float_controls import Mode, ask_for, has_own_modes, use_exact_halves
from vkops._runtime.folding import Folder
from vkops._runtime.pruning import Pruner
from vkops._runtime.spirv import Shader, encoded
from vkops._runtime.worst_case import use_worst_arithmetic


class Edits(NamedTuple):
    modes: tuple[Mode, ...] = ()  # for float32
    exact_halves: bool = False
    freezes: bool = False  # see `Folder.frozen`
    worst_case: bool = False
    addressed: int = 0  # a bit for each binding that is too large to bind
    rewrites: tuple[Callable[[Editor], None], ...] = ()

    @property
    def constants(self) -> dict[str, int]:
        """What shaders may then count on."""
        return {"EXACT_HALVES": self.exact_halves, "KEEPS_NAN": Mode.KEEP_NAN in self.modes}

    @classmethod
    def of(cls, device: Capabilities) -> "Edits":
        worst_case = Trait.WORST_CASE in device.traits
        if device.chip.driver == Driver.SWIFTSHADER:
            # It keeps IEEE values unasked, and stops optimizing a module that asks.
            return cls(freezes=True, worst_case=worst_case, rewrites=device.rewrites)
        offered = {Trait.KEEPS_NAN: Mode.KEEP_NAN, Trait.ROUNDS_TO_EVEN: Mode.ROUND_TO_EVEN}
        modes = tuple(mode for trait, mode in offered.items() if trait in device.traits)
        return cls(modes, device.exact_halves, worst_case=worst_case, rewrites=device.rewrites)


class Template:
    """A shader with all worked out that its pipelines have in common."""

    def __init__(self, shader: Shader) -> None:
        self._header = array("I", shader.header)
        self._folder = Folder(shader.declarations)
        self._pruner = Pruner(shader.declarations, shader.functions)

    def specialized(self, constants: Sequence[int], *, freeze: bool) -> bytes:
        """The module for a pipeline with these constants, by id."""
        values = self._folder.values(constants)
        declarations, functions = self._pruner.pruned(values)
        head = encoded(self._folder.frozen(declarations, values) if freeze else declarations)
        return (self._header + head + functions).tobytes()


@functools.lru_cache(512)
def edited(shader: Shader, edits: Edits) -> Template:
    module = Editor(shader)
    for mode in () if has_own_modes(module) else edits.modes:
        ask_for(module, mode, 32)
    if edits.exact_halves and "EXACT_HALVES" in shader.constant_ids:
        use_exact_halves(module)
    if edits.addressed:
        use_addresses(module, edits.addressed)
    if edits.worst_case:
        use_worst_arithmetic(module)
    for rewrite in edits.rewrites:
        rewrite(module)
    return Template(module.finished())
