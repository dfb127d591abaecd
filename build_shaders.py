"""Compiles shaders/ to SPIR-V in vkops/_shaders/, in parallel, rebuilding only what changed.

It also copies the headers that users' kernels are compiled with to vkops/_glsl/.
"""

import argparse
import hashlib
import lzma
import os
import re
import runpy
import shutil
import subprocess
import sys
from array import array
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path

import toolchain

ROOT = Path(__file__).resolve().parent
SHADERS = ROOT / "shaders"
SPIRV = ROOT / "vkops" / "_shaders"
GLSL = ROOT / "vkops" / "_glsl"
WORK = ROOT / "build" / "shaders"  # generated headers, and a digest of each shader's inputs


@dataclass(frozen=True)
class Variant:
    source: str
    defines: Mapping[str, int] = field(default_factory=dict)
    target: str = "vulkan1.1"
    longs: bool = True  # whether it is worth a version with LONGS
    is_library: bool = False  # whether the runtime links its functions into others, by name


def product_variants() -> Iterator[tuple[str, Variant]]:
    listing = runpy.run_path(str(ROOT / "vkops" / "_kernels" / "products" / "shaders.py"))
    for each in listing["every_shader"]():
        yield each.name, Variant(f"products/{each.kernel}", each.macros, each.target, each.longs)


_DOUBLES = {"HIGH_WORDS": 1, "DOUBLES": 1}
_WITH_DOUBLES = (
    *("fft/transform", "layout/accumulate", "products/wide", "random/draw"),
    *("scan/scan", "scan/totals", "statistics/count"),
    *(f"linalg/{name}" for name in "cholesky eig jacobi lu qr solve triangular".split()),
)

# Shaders by name. A source that no row names is built once, as it is, under its own name.
VARIANTS: dict[str, Variant] = {
    **{
        f"elementwise/{name}{suffix}": Variant(
            "elementwise/map", {"STEPS": steps, "OPERANDS": operands, **macros}
        )
        for name, steps, operands in (("single", 1, 3), ("chain", 16, 3), ("wide_chain", 16, 10))
        for suffix, macros in (("", {}), ("-64", {"HIGH_WORDS": 1}), ("-double", _DOUBLES))
    },
    **{
        f"elementwise/several{suffix}": Variant(
            "elementwise/map", {"STEPS": 24, "OPERANDS": 7, "SEVERAL": 1, **macros}
        )
        for suffix, macros in (("", {}), ("-double", _DOUBLES))
    },
    "double/emulation": Variant("double/emulation", is_library=True),
    "layout/scatter": Variant("layout/scatter"),
    "layout/scatter-bytes": Variant("layout/scatter", {"BYTE_STORES": 1}),
    "layout/scatter_steps": Variant("layout/scatter_steps", longs=False),
    **{
        f"reduce/{name}{chained}{suffix}": Variant(f"reduce/{name}", steps | macros)
        for name in ("rows", "columns")
        for chained, steps in (("", {}), ("-chained", {"CHAINED": 1}))
        for suffix, macros in (("", {}), ("-double", _DOUBLES))
    },
    **{
        f"{name}{suffix}": Variant(name, macros, longs=name != "layout/accumulate")
        for name in _WITH_DOUBLES
        for suffix, macros in (("", {}), ("-double", _DOUBLES))
    },
    "attention/direct": Variant("attention/direct", {"SPLICED": 0}),
    "attention/direct-spliced": Variant("attention/direct", {"SPLICED": 1}, longs=False),
    "attention/tiled": Variant("attention/tiled", {"SPLICED": 0}, longs=False),
    "attention/tiled-spliced": Variant("attention/tiled", {"SPLICED": 1}, longs=False),
    "attention/cooperative": Variant(
        "attention/cooperative", {"SPLICED": 0, "SUBGROUPS": 1}, "vulkan1.2", longs=False
    ),
    **dict(product_variants()),
}


def all_variants() -> dict[str, Variant]:
    sources = {path.relative_to(SHADERS).as_posix()[:-5] for path in SHADERS.rglob("*.comp")}
    plain = sources - {variant.source for variant in VARIANTS.values()}
    variants = {name: Variant(name) for name in sorted(plain)} | VARIANTS
    return variants | {
        f"{name}-{macro.lower()}": replace(variant, defines={**variant.defines, macro: 1})
        for name, variant in variants.items()
        for macro in ("SUBGROUPS", "LONGS")[: 1 + variant.longs]
        if macro not in variant.defines
        and any(f"#ifdef {macro}" in t for t in texts(SHADERS / f"{variant.source}.comp", set()))
    }


def write_code_headers() -> None:
    """Give the shaders the enums of each codes.py, so that no number is written twice."""
    WORK.mkdir(parents=True, exist_ok=True)
    for path in (ROOT / "vkops" / "_kernels").rglob("codes.py"):
        lines = [
            f"#define {re.sub('(?<=.)(?=[A-Z])', '_', name).upper()}_{member} {code.value}u\n"
            for name, value in runpy.run_path(str(path)).items()
            if isinstance(value, type) and issubclass(value, IntEnum)
            for member, code in value.__members__.items()
        ]
        (WORK / f"{path.parent.name.strip('_')}_codes.glsl").write_text("".join(lines))


def write_dtype_header() -> None:
    """Give the shaders the codes of the dtypes."""
    table = runpy.run_path(str(ROOT / "vkops" / "_dtype_codes.py"))
    lines = [f"TYPE_{name.upper()} {row.code}u" for name, row in table["TABLE"].items()]
    lines += [
        f"IS_{kind.upper()}(type) (((type) & 7u) == {n}u)" for n, kind in enumerate(table["KINDS"])
    ]
    lines.append("BYTES_OF(type) (1u << ((type) >> 5))")
    (WORK / "dtype_codes.glsl").write_text("".join(f"#define {line}\n" for line in lines))


def texts(source: Path, seen: set[Path]) -> Iterator[str]:
    """The text of `source` and of all that it includes."""
    seen.add(source)
    text = source.read_text(encoding="utf-8")
    yield text
    for name in re.findall(r'^\s*#include "(.+)"', text, re.MULTILINE):
        for folder in (
            source.parent,
            SHADERS / "include",
            WORK,
            SHADERS / "double",
            SHADERS / "elementwise",
        ):
            if (path := (folder / name).resolve()).exists():
                yield from () if path in seen else texts(path, seen)
                break


def copy_headers() -> None:
    """Those of shaders/custom/ and all that they include, side by side."""
    headers: set[Path] = set()
    for source in (SHADERS / "custom").glob("*.glsl"):
        list(texts(source, headers))
    shutil.rmtree(GLSL, ignore_errors=True)
    GLSL.mkdir()
    for header in headers:
        shutil.copy(header, GLSL)


def touched_up(spirv: bytes) -> bytes:
    """Drop the names that the runtime does not go by, a seventh of the wheel, and mark each fma.

    glslang's `precise` skips fma, which leaves a driver free to regroup the sums in it.
    """
    name, ext_inst, fma, specialized, decorate, no_contraction = 5, 12, 50, range(48, 51), 71, 42
    words, start = array("I", spirv), 5
    found: list[tuple[int, array[int]]] = []
    while start < len(words):
        found.append((words[start] & 0xFFFF, words[start : start + (words[start] >> 16)]))
        start += words[start] >> 16
    constants = {each[2] for opcode, each in found if opcode in specialized}
    marked = [each[2] for opcode, each in found if opcode == ext_inst and each[4] == fma]
    kept = words[:5]
    for opcode, each in found:
        while opcode == decorate and marked:
            kept.extend((3 << 16 | decorate, marked.pop(), no_contraction))
        if opcode != name or each[1] in constants:
            kept += each
    return kept.tobytes()


def build(glslang: Path, name: str, variant: Variant) -> str:
    """Compile one shader if it is stale, and return the compiler's complaints."""
    source, output = SHADERS / f"{variant.source}.comp", SPIRV / f"{name}.spv.xz"
    stamp = WORK / f"{name.replace('/', '-')}.sha256"
    compiled = stamp.with_suffix(".spv")
    # On Windows glslang takes only ASCII paths, and those within the checkout are.
    include, work, target, text = (
        each.relative_to(ROOT).as_posix() for each in (SHADERS / "include", WORK, compiled, source)
    )
    command = [
        str(glslang),
        *("-V", "--quiet", "--target-env", variant.target, f"-I{include}", f"-I{work}"),
        "-P#extension GL_GOOGLE_include_directive : require",
        *(f"-D{macro}={value}" for macro, value in variant.defines.items()),
        *["--keep-uncalled"] * variant.is_library,
        *("-o", target, text),
    ]
    digest = hashlib.sha256(repr([command, *texts(source, set())]).encode()).hexdigest()
    if output.exists() and stamp.exists() and stamp.read_text() == digest:
        return ""
    output.parent.mkdir(parents=True, exist_ok=True)
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode:
        return f"{name}:\n{result.stdout}{result.stderr}"
    spirv = compiled.read_bytes()
    # A wheel's own compression would leave it two thirds larger.
    output.write_bytes(lzma.compress(spirv if variant.is_library else touched_up(spirv), preset=4))
    stamp.write_text(digest)
    return ""


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    glslang = toolchain.prefix() / "bin" / "glslang"
    write_code_headers()
    write_dtype_header()
    copy_headers()
    variants = all_variants()
    for stale in set(SPIRV.rglob("*.spv*")) - {SPIRV / f"{name}.spv.xz" for name in variants}:
        stale.unlink()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        complaints = "".join(pool.map(lambda item: build(glslang, *item), variants.items()))
    if complaints:
        sys.exit(complaints)


if __name__ == "__main__":
    main()
