"""What a user's shader asks of a device. Vulkan leaves it undefined to ask for too much."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from vkops._capabilities import FLOAT_CONTROLS, Capabilities, Fragment
from vkops._errors import KernelError, LimitError
from vkops._spirv.binary import Instruction, Opcode, instructions, text_of

# SPIR-V's capabilities, by the feature or extra that allows them.
_CAPABILITIES: dict[str, Sequence[int]] = {
    "": (0, 1, 61),  # matrices, shaders and the basics of subgroups, which every device has
    "int8": (39,),
    "int16": (22,),
    "int64": (11,),
    "float16": (9,),
    "float64": (10,),
    "storage8": (4448,),
    "storage16": (4433,),
    "uniform_storage8": (4449,),
    "uniform_storage16": (4434,),
    "push8": (4450,),
    "push16": (4435,),
    "subgroup_vote": (62,),
    "subgroup_arithmetic": (63, 65),  # and shuffles
    "subgroup_ballot": (64,),
    "subgroup_shuffle_relative": (66,),
    "subgroup_clustered": (67,),
    "subgroup_quad": (68,),
    "int64_atomics": (12,),
    "float_atomics": (6033,),
    "float_controls": range(4464, 4469),
    "memory_model": (5345,),
    "memory_model_device_scope": (5346,),
    "integer_dot_product": range(6016, 6020),
    "cooperative_matrix": (6022,),
    "cooperative_matrix2": (5431, 5432, 5433, 5439),
}
_FEATURES = {number: name for name, numbers in _CAPABILITIES.items() for number in numbers}
_VULKAN_MINORS = (1, 1, 1, 1, 2, 2, 3)  # the least for each of SPIR-V 1.0 to 1.6
_DEBUG_INFORMATION, _ITS_VULKAN_MINOR = "NonSemantic.", 3
_CONTROLS = dict(enumerate(FLOAT_CONTROLS, 4459))  # by execution mode
_RIVALS = {"denormBehavior": (4459, 4460), "roundingMode": (4462, 4463)}
_DEEPEST_WORKGROUP = 64  # what Vulkan promises, and all that many GPUs have

_WORKGROUP, _SUBGROUP = 2, 3  # scopes
_ROLES = ("left operand", "right operand", "accumulator")
_SATURATES = 16  # among a product's flags. The bits below say which of its matrices are signed


class Needs(NamedTuple):
    features: frozenset[str]
    vulkan_minor: int

    @classmethod
    def of(cls, header: Sequence[int], declarations: Sequence[Instruction]) -> "Needs":
        capabilities = [o[0] for opcode, o in declarations if opcode == Opcode.CAPABILITY]
        imports = [text_of(o[1:]) for opcode, o in declarations if opcode == Opcode.EXT_INST_IMPORT]
        debugged = [name for name in imports if name.startswith(_DEBUG_INFORMATION)]
        unknown = [f"capability {each}" for each in capabilities if each not in _FEATURES]
        unknown += map(repr, set(imports) - {"GLSL.std.450", *debugged})
        if unknown:
            extensions = [repr(text_of(o)) for op, o in declarations if op == Opcode.EXTENSION]
            hint = f" (it uses {', '.join(extensions)})" if extensions else ""
            raise KernelError(
                f"the shader needs SPIR-V's {' and '.join(unknown)}{hint}, which vkops does not "
                "switch on; do without it"
            )
        minor = _ITS_VULKAN_MINOR if debugged else _VULKAN_MINORS[header[1] >> 8 & 0xFF]
        features = frozenset(_FEATURES[each] for each in capabilities) - {""}
        return cls(features.union(_float_controls(declarations)), minor)

    def check(self, device: Capabilities) -> None:
        if lacking := self.features - device.features - device.extras:
            raise KernelError(
                f"the shader needs {' and '.join(sorted(lacking))}, which this device lacks or "
                "VKOPS_DISABLE switches off; do without, or use another device"
            )
        if self.vulkan_minor > 1 and f"vulkan1.{self.vulkan_minor}" not in device.extras:
            raise KernelError(
                f"the SPIR-V needs Vulkan 1.{self.vulkan_minor}, which this device lacks; compile "
                "it for vulkan1.1, without debug information"
            )


def _float_controls(declarations: Sequence[Instruction]) -> Iterator[str]:
    """Each mode has a property for each width. Widths that differ in their modes need another."""
    modes = [o[1:3] for op, o in declarations if op == Opcode.EXECUTION_MODE and o[1] in _CONTROLS]
    yield from (f"{_CONTROLS[mode]}Float{width}" for mode, width in modes)
    for name, rivals in _RIVALS.items():
        chosen = {width: mode for mode, width in modes if mode in rivals}
        if len({chosen[width] for width in chosen if width != 32}) > 1:
            yield f"{name}IndependenceAll"
        elif len(set(chosen.values())) > 1:
            yield f"{name}Independence32"


def check_buffers(count: int, device: Capabilities) -> None:
    if count > device.limits.max_storage_buffers:
        raise LimitError(
            f"{count} inputs and outputs are past this device's "
            f"{device.limits.max_storage_buffers}; join some, or use two kernels"
        )


def check_workgroup(sizes: Sequence[int], shared_bytes: int, device: Capabilities) -> None:
    limits = device.limits
    if math.prod(sizes) > limits.max_invocations or sizes[2] > _DEEPEST_WORKGROUP:
        raise LimitError(
            f"a workgroup of {tuple(sizes)} is past this device's {limits.max_invocations:,} "
            f"invocations in all, or {_DEEPEST_WORKGROUP} along z; lower local_size"
        )
    if shared_bytes > limits.max_shared_bytes:
        raise LimitError(
            f"{shared_bytes:,} bytes of shared memory are past this device's "
            f"{limits.max_shared_bytes:,}; use smaller tiles"
        )


def check_grid(grid: Sequence[int], device: Capabilities) -> None:
    if any(map(int.__gt__, grid, device.limits.max_workgroups)):
        raise LimitError(
            f"groups of {tuple(grid)} are past this device's {device.limits.max_workgroups}; "
            "use more axes, or let each invocation loop"
        )


class Matrix(NamedTuple):
    dtype: str  # an integer's is named as signed, as only a product gives it a sign
    scope: int
    rows: int
    columns: int
    role: int

    def __str__(self) -> str:
        return f"{self.dtype} {_ROLES[self.role % len(_ROLES)]} of {self.rows}x{self.columns}"


class Product(NamedTuple):
    matrices: Sequence[Matrix]  # a, b, the accumulator and the result
    flags: int

    @property
    def dtypes(self) -> list[str]:
        return [
            "u" * (each.dtype.startswith("int") and not self.flags >> bit & 1) + each.dtype
            for bit, each in enumerate(self.matrices)
        ]


class Matrices(NamedTuple):
    declared: Sequence[Matrix]
    products: Sequence[Product]

    @classmethod
    def of(
        cls,
        declarations: Sequence[Instruction],
        functions: Sequence[int],
        values: Mapping[int, int],
    ) -> "Matrices":
        """`values` are those of the module's constants, by id."""
        names = {o[0]: f"int{o[1]}" for op, o in declarations if op == Opcode.TYPE_INT}
        names |= {o[0]: f"float{o[1]}" for op, o in declarations if op == Opcode.TYPE_FLOAT}
        types = {
            o[0]: Matrix(names[o[1]], *(values.get(each, 0) for each in o[2:6]))
            for opcode, o in declarations
            if opcode == Opcode.TYPE_COOPERATIVE_MATRIX
        }
        body = list(instructions(functions)) if types else []
        defined = [o for _, o in (*declarations, *body) if len(o) > 1]
        held = {o[1]: types[o[0]] for o in defined if o[0] in types}
        products = [
            Product([held[each] for each in (*o[2:5], o[1])], sum(o[5:6]))
            for opcode, o in body
            if opcode == Opcode.COOPERATIVE_MUL_ADD
        ]
        return cls(list(types.values()), products)

    def reserved_bytes(self, device: Capabilities) -> int:
        """Shared memory that the driver takes for them."""
        is_shared = any(each.scope == _WORKGROUP for each in self.declared)
        return device.chip.fragment_shared_bytes * is_shared

    def subgroup_size(self, workgroup: Sequence[int], device: Capabilities) -> int:
        """That of the full subgroups to run the shader in, or 0 if it has no matrices."""
        if not self.declared:
            return 0
        sizes = device.limits.subgroup_size, device.chip.least_subgroup
        for size in filter(None, sizes):
            if workgroup[0] % size == 0:
                return size
        raise KernelError(
            f"cooperative matrices need whole subgroups, and local_size_x is {workgroup[0]}; make "
            f"it a multiple of device.limits.subgroup_size, which is {sizes[0]}"
        )

    def check(self, workgroup: Sequence[int], device: Capabilities) -> None:
        def offering(matrix: Matrix) -> set[Fragment]:
            return {f for f in device.fragments if _has(f, matrix, math.prod(workgroup), device)}

        for matrix in self.declared:
            if not offering(matrix):
                raise _unlisted(f"a {matrix}", device)
        for product in self.products:
            wanted = product.dtypes, bool(product.flags & _SATURATES)
            fitting = set.intersection(*map(offering, product.matrices))
            if not any((_dtypes(each), each.saturates) == wanted for each in fitting):
                a, b, *_ = product.matrices
                sizes, dtypes = f"{a.rows}x{b.columns}x{a.columns}", ", ".join(product.dtypes)
                raise _unlisted(f"a {'saturating ' * wanted[1]}{sizes} product of {dtypes}", device)


def _dtypes(fragment: Fragment) -> list[str]:
    return [fragment.a, fragment.b, fragment.accumulator, fragment.result or fragment.accumulator]


def _has(fragment: Fragment, matrix: Matrix, invocations: int, device: Capabilities) -> bool:
    if fragment.invocations != {_SUBGROUP: 0, _WORKGROUP: invocations}.get(matrix.scope):
        return False
    a, b, *sums = (each.removeprefix("u") for each in _dtypes(fragment))
    m, n, k = fragment.m, fragment.n, fragment.k
    forms = {0: ([a], m, k), 1: ([b], k, n), 2: (sums, m, n)}
    dtypes, rows, columns = forms.get(matrix.role, ([], 1, 1))
    if not fragment.flexible:
        return matrix.dtype in dtypes and (matrix.rows, matrix.columns) == (rows, columns)
    sides = (matrix.rows, rows), (matrix.columns, columns)
    longest = device.chip.longest_fragment
    return matrix.dtype in dtypes and all(0 < n <= longest and n % unit == 0 for n, unit in sides)


def _unlisted(what: str, device: Capabilities) -> KernelError:
    listed = dict.fromkeys(
        f"{'multiples of ' * f.flexible}{f.m}x{f.n}x{f.k} of {f.a} into {f.accumulator}"
        for f in device.fragments
        if f.a == f.b and not f.invocations
    )
    return KernelError(
        f"the shader has {what}, which this device's cooperative matrices lack; as MxNxK for a "
        f"subgroup, use one of {', '.join(listed)}"
    )
