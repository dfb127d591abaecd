"""Keeps on disk the SPIR-V that was edited for each pipeline, which spares later processes that.

Drivers keep their own machine code. An entry names all that it was made from, so it is never stale.
"""

import contextlib
import functools
import hashlib
import os
import tempfile
import zlib
from pathlib import Path

from vkops._downloads import cache_folder
from vkops._spirv import binary
from vkops._spirv.binary import Shader
from vkops._spirv.patches import Edits, edited

_FILES = 2048  # of about 40 KB; a new entry takes the place of any that has its file


def module_for(shader: Shader, constants: tuple[int, ...], edits: Edits) -> bytes:
    if edits.rewrites or not shader.is_own:
        return _made(shader, constants, edits)
    key = hashlib.sha256(_digest(shader) + repr((constants, edits)).encode()).digest()
    folder = os.environ.get("VKOPS_KERNEL_CACHE") or cache_folder() / "kernels"
    path = Path(folder, f"{int.from_bytes(key) % _FILES}.kernel")
    with contextlib.suppress(OSError, zlib.error):  # zlib also checks the contents
        if (entry := path.read_bytes()).startswith(key):
            return zlib.decompress(entry[len(key) :])
    module = _made(shader, constants, edits)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as own:
            (written := Path(own, path.name)).write_bytes(key + zlib.compress(module, 1))
            written.replace(path)
    return module


def _made(shader: Shader, constants: tuple[int, ...], edits: Edits) -> bytes:
    return edited(shader, edits).specialized(constants, freeze=edits.freezes)


@functools.lru_cache(512)
def _digest(shader: Shader) -> bytes:
    words = binary.encoded(shader.declarations) + shader.functions
    return hashlib.sha256(_editors_digest() + bytes(shader.header) + words.tobytes()).digest()


@functools.cache
def _editors_digest() -> bytes:
    """Of the code that edits, and of the float64 library that it links in."""
    sources = [
        *sorted(Path(binary.__file__).parent.glob("*.py")),
        binary.path_of("double/emulation"),
    ]
    return hashlib.sha256(b"".join(each.read_bytes() for each in sources)).digest()
