"""Compiles shaders/ to SPIR-V in vkops/_spirv/, in parallel, rebuilding only what changed."""

import argparse
import hashlib
import os
import re
import runpy
import subprocess
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path

import toolchain

ROOT = Path(__file__).resolve().parent
SHADERS = ROOT / "shaders"
SPIRV = ROOT / "vkops" / "_spirv"
WORK = ROOT / "build" / "shaders"  # generated headers, and a digest of each shader's inputs


@dataclass(frozen=True)
class Variant:
    source: str
    defines: Mapping[str, int] = field(default_factory=dict)
    target: str = "vulkan1.1"
    twin: bool = True  # also build it with LONGS, if it includes vector.glsl


def product_variants() -> Iterator[tuple[str, Variant]]:
    """Each product kernel by geometry and arithmetic; products/parameters.glsl has the macros."""
    arithmetics = {
        "float": {"FLOATS": 1, "PACKED": 0, "DOT_PRODUCT": 0},
        "int": {"FLOATS": 0, "PACKED": 0, "DOT_PRODUCT": 0},
        "bytes": {"FLOATS": 0, "PACKED": 1, "DOT_PRODUCT": 0},
        "dot": {"FLOATS": 0, "PACKED": 1, "DOT_PRODUCT": 1},
    }
    for window, geometry in enumerate(("matrix", "window")):
        packing = {"WINDOW": window, **arithmetics["bytes"]}
        yield f"products/pack-{geometry}", Variant("products/pack", packing, twin=False)
        for arithmetic, macros in arithmetics.items():
            targets = dict.fromkeys(("direct", "tiled", "finish"), "vulkan1.1")
            if window:
                targets["depthwise"] = "vulkan1.1"
            if arithmetic in ("float", "dot"):
                targets["cooperative"] = "vulkan1.2"  # from 1.3 on, subgroups may vary in size
            for kernel, target in targets.items():
                variant = Variant(
                    f"products/{kernel}",
                    {"WINDOW": window, **macros},
                    target,
                    twin=arithmetic == "float",
                )
                yield f"{variant.source}-{geometry}-{arithmetic}", variant


# Shaders by name. A source that no row names is built once, as it is, under its own name.
VARIANTS: dict[str, Variant] = {
    "elementwise/single": Variant("elementwise/map", {"STEPS": 1, "OPERANDS": 3}),
    "elementwise/chain": Variant("elementwise/map", {"STEPS": 8, "OPERANDS": 3}),
    "elementwise/wide_chain": Variant("elementwise/map", {"STEPS": 8, "OPERANDS": 7}),
    **dict(product_variants()),
}


def all_variants() -> dict[str, Variant]:
    sources = {path.relative_to(SHADERS).as_posix()[:-5] for path in SHADERS.rglob("*.comp")}
    plain = sources - {variant.source for variant in VARIANTS.values()}
    variants = {name: Variant(name) for name in sorted(plain)} | VARIANTS
    return variants | {
        f"{name}-longs": replace(variant, defines={**variant.defines, "LONGS": 1})
        for name, variant in variants.items()
        if variant.twin
        and any("#ifdef LONGS" in text for text in texts(SHADERS / f"{variant.source}.comp", set()))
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


def texts(source: Path, seen: set[Path]) -> Iterator[str]:
    """The text of `source` and of all that it includes."""
    seen.add(source)
    text = source.read_text(encoding="utf-8")
    yield text
    for name in re.findall(r'^\s*#include "(.+)"', text, re.MULTILINE):
        for folder in (source.parent, SHADERS / "include", WORK):
            if (folder / name).exists() and folder / name not in seen:
                yield from texts(folder / name, seen)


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
    stamp.write_text(digest)
    return ""


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    glslang = toolchain.prefix() / "bin" / "glslang"
    write_code_headers()
    variants = all_variants()
    for stale in set(SPIRV.rglob("*.spv")) - {SPIRV / f"{name}.spv" for name in variants}:
        stale.unlink()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        complaints = "".join(pool.map(lambda item: build(glslang, *item), variants.items()))
    if complaints:
        sys.exit(complaints)


if __name__ == "__main__":
    main()
