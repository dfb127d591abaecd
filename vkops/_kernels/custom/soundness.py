"""Refuses bytes that are not a whole SPIR-V module, which a driver would crash on."""

import contextlib
import functools
import subprocess
from array import array
from collections.abc import Iterator

from vkops._errors import KernelError, VkopsError
from vkops._kernels.custom.glslang import find_tool, printable
from vkops._runtime.opcodes import Op
from vkops._runtime.spirv import HEADER_WORDS

MAGIC = (0x07230203).to_bytes(4, "little")
_VERSIONS = range(0x10000, 0x10700, 0x100)  # 1.0 to 1.6
_MOST_IDS = 2**22


def words_of(data: bytes) -> "array[int]":
    """The words of a module whose instructions are whole, and whose jumps all lead somewhere."""
    if not data.startswith(MAGIC):
        raise KernelError(
            "the bytes are not SPIR-V; pass a compiled shader's, or GLSL as a str or a Path"
        )
    if len(data) % 4 or len(data) <= 4 * HEADER_WORDS:
        raise _damaged("it is cut short")
    words = array("I", data)
    _, version, _, bound, _ = words[:HEADER_WORDS]
    if version not in _VERSIONS or not 0 < bound < _MOST_IDS:
        raise _damaged("its header is not that of version 1.0 to 1.6")
    with damage_reported():
        _check_structure(words)
    return words


@functools.lru_cache(64)
def validate(data: bytes) -> None:
    """Only Khronos's validator knows every rule. It comes with glslang, so it may be absent."""
    if validator := find_tool("spirv-val"):
        command = [validator, "--target-env", "vulkan1.3", "--scalar-block-layout", "-"]
        ran = subprocess.run(command, input=data, capture_output=True)
        if ran.returncode:
            said = " ".join(ran.stderr.decode(errors="replace").split())
            raise _damaged(f"spirv-val says: {printable(said)}")


@contextlib.contextmanager
def damage_reported() -> Iterator[None]:
    """For code that reads a module, and takes every id and operand to be where it should."""
    try:
        yield
    except VkopsError:
        raise
    except (ArithmeticError, LookupError, RuntimeError, StopIteration, TypeError, ValueError):
        raise _damaged("its instructions do not fit together") from None


def _check_structure(words: "array[int]") -> None:
    defined, wanted, is_open, start = set[int](), set[int](), False, HEADER_WORDS
    while start < len(words):
        opcode, end = words[start] & 0xFFFF, start + (words[start] >> 16)
        if not start < end <= len(words):
            raise _damaged("an instruction is cut short")
        operands, start = words[start + 1 : end], end
        if opcode in (Op.FUNCTION, Op.FUNCTION_END):
            if is_open == (opcode == Op.FUNCTION):
                raise _damaged("its functions overlap")
            is_open = not is_open
        if opcode in (Op.FUNCTION, Op.LABEL):
            defined.add(operands[opcode == Op.FUNCTION])
        elif opcode in (Op.ENTRY_POINT, Op.BRANCH_CONDITIONAL):
            wanted.update(operands[1 : 2 if opcode == Op.ENTRY_POINT else 3])
        elif opcode in (Op.FUNCTION_CALL, Op.BRANCH):
            wanted.add(operands[2 if opcode == Op.FUNCTION_CALL else 0])
    if is_open or not defined or wanted - defined:
        raise _damaged("part of its code is missing")


def _damaged(why: str) -> KernelError:
    return KernelError(f"the SPIR-V is damaged ({why}); compile the shader again")
