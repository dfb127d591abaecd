"""Compiles shaders/ to SPIR-V in vkops/_shaders/, in parallel, rebuilding only what changed.

It also copies the headers that users' kernels are compiled with to vkops/_glsl/.
"""

import argparse
import ast
import hashlib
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


def product_variants() -> Iterator[tuple[str, Variant]]:
    listing = runpy.run_path(str(ROOT / "vkops" / "_kernels" / "products" / "shaders.py"))
    for each in listing["every_shader"]():
        yield each.name, Variant(f"products/{each.kernel}", each.macros, each.target, each.longs)


# Shaders by name. A source that no row names is built once, as it is, under its own name.
VARIANTS: dict[str, Variant] = {
    **{
        f"elementwise/{name}{suffix}": Variant(
            "elementwise/map", {"STEPS": steps, "OPERANDS": operands, **macros}
        )
        for name, steps, operands in (("single", 1, 3), ("chain", 16, 3), ("wide_chain", 16, 10))
        for suffix, macros in (("", {}), ("-64", {"HIGH_WORDS": 1}))
    },
    "elementwise/several": Variant("elementwise/map", {"STEPS": 24, "OPERANDS": 7, "SEVERAL": 1}),
    "layout/scatter": Variant("layout/scatter"),
    "layout/scatter-bytes": Variant("layout/scatter", {"BYTE_STORES": 1}),
    "layout/scatter_steps": Variant("layout/scatter_steps", longs=False),
    "layout/accumulate": Variant("layout/accumulate", longs=False),
    "reduce/rows": Variant("reduce/rows"),
    "reduce/rows-chained": Variant("reduce/rows", {"CHAINED": 1}),
    "reduce/columns": Variant("reduce/columns"),
    "reduce/columns-chained": Variant("reduce/columns", {"CHAINED": 1}),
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
    """Give the shaders the table of dtypes. It is parsed, as vkops cannot be imported yet."""
    module = ast.parse((ROOT / "vkops" / "_dtypes.py").read_text(encoding="utf-8"))
    assignments = (each for each in module.body if isinstance(each, ast.Assign))
    table = next(each.value for each in assignments if ast.unparse(each.targets[0]) == "TABLE")
    names, kinds, bits = zip(*ast.literal_eval(table), strict=True)
    lines = [f"TYPE_{name.upper()} {code}u" for code, name in enumerate(names)]
    for kind in dict.fromkeys(kinds):
        members = sum(1 << code for code, each in enumerate(kinds) if each == kind)
        lines.append(f"IS_{kind.upper()}(type) (({members:#x}u >> (type) & 1u) != 0u)")
    # Two bits for each dtype: the logarithm of its bytes, where less than a byte counts as one.
    sizes = sum((max(each, 8).bit_length() - 4) << 2 * code for code, each in enumerate(bits))
    lines.append(f"BYTES_OF(type) (1u << ({sizes:#x}u >> 2u * (type) & 3u))")
    (WORK / "dtype_codes.glsl").write_text("".join(f"#define {line}\n" for line in lines))


def texts(source: Path, seen: set[Path]) -> Iterator[str]:
    """The text of `source` and of all that it includes."""
    seen.add(source)
    text = source.read_text(encoding="utf-8")
    yield text
    for name in re.findall(r'^\s*#include "(.+)"', text, re.MULTILINE):
        for folder in (source.parent, SHADERS / "include", WORK, SHADERS / "elementwise"):
            if (folder / name).exists() and folder / name not in seen:
                yield from texts(folder / name, seen)


def copy_headers() -> None:
    """Those of shaders/custom/ and all that they include, side by side."""
    headers: set[Path] = set()
    for source in (SHADERS / "custom").glob("*.glsl"):
        list(texts(source, headers))
    shutil.rmtree(GLSL, ignore_errors=True)
    GLSL.mkdir()
    for header in headers:
        shutil.copy(header, GLSL)


def touch_up(path: Path) -> None:
    """Drop the names that the runtime does not go by, a seventh of the wheel, and mark each fma.

    glslang's `precise` skips fma, which leaves a driver free to regroup the sums in it.
    """
    name, ext_inst, fma, specialized, decorate, no_contraction = 5, 12, 50, range(48, 51), 71, 42
    words, start = array("I", path.read_bytes()), 5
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
    path.write_bytes(kept)


def build(glslang: Path, name: str, variant: Variant) -> str:
    """Compile one shader if it is stale, and return the compiler's complaints."""
    source, output = SHADERS / f"{variant.source}.comp", SPIRV / f"{name}.spv"
    command = [
        str(glslang),
        *("-V", "--quiet", "--target-env", variant.target, f"-I{SHADERS / 'include'}", f"-I{WORK}"),
        "-P#extension GL_GOOGLE_include_directive : require",
        *(f"-D{macro}={value}" for macro, value in variant.defines.items()),
        *("-o", str(output), str(source)),
    ]
    digest = hashlib.sha256(repr([command, *texts(source, set())]).encode()).hexdigest()
    stamp = WORK / f"{name.replace('/', '-')}.sha256"
    if output.exists() and stamp.exists() and stamp.read_text() == digest:
        return ""
    output.parent.mkdir(parents=True, exist_ok=True)
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        return f"{name}:\n{result.stdout}{result.stderr}"
    touch_up(output)
    stamp.write_text(digest)
    return ""


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    glslang = toolchain.prefix() / "bin" / "glslang"
    write_code_headers()
    write_dtype_header()
    copy_headers()
    variants = all_variants()
    for stale in set(SPIRV.rglob("*.spv")) - {SPIRV / f"{name}.spv" for name in variants}:
        stale.unlink()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        complaints = "".join(pool.map(lambda item: build(glslang, *item), variants.items()))
    if complaints:
        sys.exit(complaints)


if __name__ == "__main__":
    main()
