"""Edits a shader's SPIR-V: once for the device, and then for each pipeline's constants.

One edit lets any shader reach a buffer that is larger than a binding can cover. The binding then
holds only the buffer's device address and its last byte's offset. They are read as the shader
starts, and indices are clamped, as lavapipe runs loads that no invocation reaches.
"""

import functools
from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple

from vkops._capabilities import Capabilities, Driver, Trait
from vkops._spirv.arithmetic import (
    Mode,
    ask_for,
    has_own_modes,
    use_plain_products,
    use_worst_arithmetic,
)
from vkops._spirv.binary import Builtin, Decoration, Opcode, Shader, Storage, decorated, encoded
from vkops._spirv.doubles import emulated, has_doubles, make_doubles_exact
from vkops._spirv.editor import ALIGNED, ModuleEditor
from vkops._spirv.halves import unpack_halves_by_bits, use_exact_halves
from vkops._spirv.pruning import Pruner
from vkops._spirv.specialization import ConstantFolder

_NARROW_CAPABILITIES = {8: 39, 16: 22}  # Int8 and Int16
_DOUBLE_MODES = {
    Mode.KEEP_SUBNORMALS: {"shaderDenormPreserveFloat64"},
    Mode.KEEP_NAN: {"shaderSignedZeroInfNanPreserveFloat64"},
    Mode.ROUND_TO_EVEN: {"shaderRoundingModeRTEFloat64", "roundingModeIndependenceAll"},
}


class Edits(NamedTuple):
    modes: tuple[Mode, ...] = ()  # for float32
    exact_halves: bool = False
    halves_by_bits: bool = False
    freezes: bool = False  # see `Folder.frozen`
    worst_case: bool = False
    plain_products: bool = False
    emulates_doubles: bool = False
    divides_doubles: bool = False  # and takes their roots, correctly rounded
    double_modes: tuple[Mode, ...] = ()
    addressed: int = 0  # a bit for each binding that is too large to bind
    rewrites: tuple[Callable[[ModuleEditor], None], ...] = ()

    @property
    def constants(self) -> dict[str, int]:
        """What shaders may then count on."""
        return {
            "EXACT_HALVES": self.exact_halves,
            "KEEPS_NAN": Mode.KEEP_NAN in self.modes,
            "EMULATES_DOUBLES": self.emulates_doubles,
            "DIVIDES_DOUBLES": self.divides_doubles,
            "MAY_FLUSH_DOUBLES": not (
                self.emulates_doubles or Mode.KEEP_SUBNORMALS in self.double_modes
            ),
        }

    @staticmethod
    def of(device: Capabilities, addressed: int = 0) -> "Edits":
        facts = device.kind, device.chip.driver, device.features, device.traits, device.extras
        return _edits_for(*facts, device.exact_halves, device.rewrites, addressed)


@functools.lru_cache(256)
def _edits_for(
    kind: str,
    driver: int,
    features: frozenset[str],
    traits: frozenset[Trait],
    extras: frozenset[str],
    exact_halves: bool,
    rewrites: tuple[Callable[[ModuleEditor], None], ...],
    addressed: int,
) -> Edits:
    worst_case, emulates = Trait.WORST_CASE in traits, "float64" not in features
    common = Edits(
        halves_by_bits=Trait.ABORTS_ON_HALVES in traits,
        worst_case=worst_case,
        emulates_doubles=emulates,
        divides_doubles=emulates or (kind == "cpu" and not worst_case),
        addressed=addressed,
        rewrites=rewrites,
    )
    if driver == Driver.SWIFTSHADER:
        # It keeps IEEE values unasked, and stops optimizing a module that asks.
        return common._replace(freezes=True)
    if driver == Driver.MOLTENVK:
        # Metal cannot size an array by a constant that is given later. Keeping NaN turns its fast
        # math off, which would regroup plain products.
        common = common._replace(freezes=True, plain_products=Trait.KEEPS_NAN in traits)
    offered = {Trait.KEEPS_NAN: Mode.KEEP_NAN, Trait.ROUNDS_TO_EVEN: Mode.ROUND_TO_EVEN}
    modes = tuple(mode for trait, mode in offered.items() if trait in traits)
    doubles = tuple(mode for mode, needs in _DOUBLE_MODES.items() if needs <= extras)
    return common._replace(modes=modes, exact_halves=exact_halves, double_modes=doubles)


class Template:
    """A shader with all worked out that its pipelines have in common."""

    def __init__(self, shader: Shader) -> None:
        self._shader, self._folder = shader, ConstantFolder(shader.declarations)
        self._pruner = Pruner(shader) if shader.is_own else None

    def specialized(self, constants: Sequence[int], *, freeze: bool) -> bytes:
        """The module for a pipeline with these constants, by id."""
        values = self._folder.values(constants)
        module = self._pruner.pruned(values) if self._pruner else self._shader
        declared = module.declarations
        head = encoded(self._folder.frozen(declared, values) if freeze else declared)
        return (array("I", module.header) + head + module.functions).tobytes()


@functools.lru_cache(512)
def edited(shader: Shader, edits: Edits) -> Template:
    # A user's whole shader has the device's doubles as they are.
    doubles = "EMULATES_DOUBLES" in shader.constant_ids and has_doubles(shader.declarations)
    module = ModuleEditor(emulated(shader) if doubles and edits.emulates_doubles else shader)
    asks = not has_own_modes(module)
    if doubles and not edits.emulates_doubles:
        make_doubles_exact(module)
        for mode in edits.double_modes * asks:
            ask_for(module, mode, 64)
    for mode in edits.modes * asks:
        ask_for(module, mode, 32)
    if edits.exact_halves and "EXACT_HALVES" in shader.constant_ids:
        use_exact_halves(module)
    if edits.halves_by_bits:
        unpack_halves_by_bits(module)
    if edits.plain_products:
        use_plain_products(module)
    if edits.addressed:
        use_addresses(module, edits.addressed)
    if edits.worst_case:
        use_worst_arithmetic(module)
    for rewrite in edits.rewrites:
        rewrite(module)
    return Template(module.finished())


class _Buffer(NamedTuple):
    """A block of one array."""

    pointer: int  # the type of its address
    stride: int
    copy: int  # the variable that holds its binding's contents


def use_addresses(module: ModuleEditor, bindings: int) -> None:
    """`bindings` has a bit for each binding to change."""
    module.allow_addresses()
    for width, capability in _NARROW_CAPABILITIES.items():  # a cast to their address needs these
        if (Opcode.TYPE_INT, width, 0) in module.types.values():
            module.require(capability)
    module.rewrite(_Addresser(module, bindings).change)


class _Addresser:
    def __init__(self, module: ModuleEditor, bindings: int) -> None:
        self.module = module
        self.word = module.type(Opcode.TYPE_INT, 32, 0)
        self.words = module.type(Opcode.TYPE_VECTOR, self.word, 4)
        self.buffers = {
            variable: self.replaced(variable)
            for variable, binding in decorated(module.declarations, Decoration.BINDING).items()
            if bindings >> binding & 1
        }
        self.alignments: dict[int, int] = {}
        self.is_starting = False

    def replaced(self, variable: int) -> _Buffer:
        """Make a buffer's variable a block of four words."""
        module = self.module
        block = module.types[module.type_of[variable]][2]
        stride = decorated(module.declarations, Decoration.ARRAY_STRIDE)[module.types[block][1]]
        holder = module.fresh_id()
        module.declarations.append((Opcode.TYPE_STRUCT, [holder, self.words]))
        module.declare(Opcode.DECORATE, holder, Decoration.BLOCK)
        module.declare(Opcode.MEMBER_DECORATE, holder, 0, Decoration.OFFSET, 0)
        module.declare(Opcode.MEMBER_DECORATE, holder, 0, Decoration.NON_WRITABLE)
        module.declarations = [
            (opcode, o)
            for opcode, o in module.declarations
            if (opcode, *o[1:2]) != (Opcode.VARIABLE, variable)
            and (opcode, *o[:2]) != (Opcode.DECORATE, variable, Decoration.NON_READABLE)
        ]
        module.variable(holder, Storage.BUFFER, name=variable)
        pointer = module.type(Opcode.TYPE_POINTER, Storage.ADDRESSED, block)
        return _Buffer(pointer, stride, module.variable(self.words, Storage.PRIVATE))

    def change(self, opcode: int, operands: Sequence[int]) -> bool:
        if opcode == Opcode.FUNCTION:
            self.is_starting = operands[1] == self.module.entry_point
        elif self.is_starting and opcode not in (Opcode.LABEL, Opcode.VARIABLE):
            self.is_starting = False
            self.read_bindings()
        if opcode == Opcode.ACCESS_CHAIN and operands[2] in self.buffers:
            self.reach(*operands)
            return True
        if opcode in (Opcode.LOAD, Opcode.STORE):
            if alignment := self.alignments.get(operands[2 if opcode == Opcode.LOAD else 0]):
                self.module.emit(opcode, *operands, ALIGNED, alignment)
            return bool(alignment)
        return False

    def read_bindings(self) -> None:
        module = self.module
        pointer, zero = (
            module.type(Opcode.TYPE_POINTER, Storage.BUFFER, self.words),
            module.constant(self.word, 0),
        )
        for variable, buffer in self.buffers.items():
            member = module.value(Opcode.ACCESS_CHAIN, pointer, variable, zero)
            module.emit(Opcode.STORE, buffer.copy, module.value(Opcode.LOAD, self.words, member))

    def reach(
        self, kind: int, name: int, variable: int, member: int, index: int, *rest: int
    ) -> None:
        module, word, buffer = self.module, self.word, self.buffers[variable]
        held = module.value(Opcode.LOAD, self.words, buffer.copy)
        halves = module.value(
            Opcode.VECTOR_SHUFFLE, module.type(Opcode.TYPE_VECTOR, word, 2), held, held, 0, 1
        )
        last_byte = module.value(Opcode.COMPOSITE_EXTRACT, word, held, 2)
        last = module.value(Opcode.U_DIV, word, last_byte, module.constant(word, buffer.stride))
        index = module.builtin(Builtin.U_MIN, word, index, last)
        element = module.types[kind][2]
        address = module.value(Opcode.BITCAST, buffer.pointer, halves)
        pointer = module.type(Opcode.TYPE_POINTER, Storage.ADDRESSED, element)
        module.value(Opcode.ACCESS_CHAIN, pointer, address, member, index, *rest, name=name)
        self.alignments[name] = module.scalar_of(element)[1] // 8 if rest else buffer.stride
