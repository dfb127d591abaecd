"""The cooperative matrices of a user's shader, which Vulkan allows only as a device lists them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from vkops._capabilities import Capabilities, Fragment
from vkops._errors import KernelError
from vkops._runtime.opcodes import Op
from vkops._runtime.spirv import Instruction, instruction_starts

_WORKGROUP, _SUBGROUP = 2, 3  # scopes
_ROLES = ("left operand", "right operand", "accumulator")
_SATURATES = 16  # among a product's flags. The bits below say which of its matrices are signed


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
        names = {o[0]: f"int{o[1]}" for op, o in declarations if op == Op.TYPE_INT}
        names |= {o[0]: f"float{o[1]}" for op, o in declarations if op == Op.TYPE_FLOAT}
        types = {
            o[0]: Matrix(names[o[1]], *(values.get(each, 0) for each in o[2:6]))
            for opcode, o in declarations
            if opcode == Op.TYPE_COOPERATIVE_MATRIX
        }
        body = list(_instructions(functions)) if types else []
        defined = [o for _, o in (*declarations, *body) if len(o) > 1]
        held = {o[1]: types[o[0]] for o in defined if o[0] in types}
        products = [
            Product([held[each] for each in (*o[2:5], o[1])], sum(o[5:6]))
            for opcode, o in body
            if opcode == Op.COOPERATIVE_MUL_ADD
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


def _instructions(words: Sequence[int]) -> Iterator[Instruction]:
    for start in instruction_starts(words):
        yield words[start] & 0xFFFF, words[start + 1 : start + (words[start] >> 16)]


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
