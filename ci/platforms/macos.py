"""Links the module for Apple's chips with zig, and translates the shaders as MoltenVK would.

Nothing here can load that module, and no compiler of Metal runs.
"""

import re
import shlex
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import toolchain
from ci import debian
from ci.commands import run
from ci.platforms import tools
from ci.wheels import PIP
from vkops._capabilities import Capabilities, Chip, Driver, Trait
from vkops._spirv import binary
from vkops._spirv.patches import Edits, edited

DEBIAN_PACKAGES = ()

_ZIG = "ziglang==0.17.1"
# Zig links no bundle, and takes no list of the symbols that Python will provide.
_FOR_ZIG = 'set -- "${@/#-bundle/-shared}"; set -- "${@/#-Wl,@*/-Wl,-undefined,dynamic_lookup}"'
_MACH_O_FOR_ARM = bytes.fromhex("cffaedfe0c000001")
_MOLTENVK = Capabilities(traits=frozenset({Trait.KEEPS_NAN}), chip=Chip(driver=Driver.MOLTENVK))
# In Metal's source, a constant that is left for later, a product that loses -0, and a double.
_UNWANTED = re.compile(r"function_constant|SPIRV_CROSS_CONSTANT_ID|= spvFMul\(|\bdouble\d?\b")


def check() -> str:
    headers = tools.foreign_python("osx-arm64") / "include" / "python3.12"
    defines = {"CMAKE_SYSTEM_NAME": "Darwin", "CMAKE_SYSTEM_PROCESSOR": "arm64"}
    wheel = tools.wheel("macosx_13_0_arm64", defines | _zig() | {"Python_INCLUDE_DIR": headers})
    with zipfile.ZipFile(wheel) as archive:
        if not archive.read("vkops/_native.abi3.so").startswith(_MACH_O_FOR_ARM):
            raise OSError(f"the module in {wheel.name} is not for macOS on Arm")
    return f"the module links, and {translated_shaders()} shaders translate"


def _zig() -> dict[str, object]:
    folder = toolchain.CACHE / _ZIG.replace("==", "-")
    if not (zig := folder / "ziglang" / "zig").exists():
        run(Path.cwd(), sys.executable, *PIP, "install", "--target", str(folder), _ZIG)
    commands = {"CXX_COMPILER": "c++ -target aarch64-macos.13.3", "AR": "ar", "RANLIB": "ranlib"}
    for name, command in commands.items():  # CMake takes one word for each
        script = f'#!/bin/bash\n{_FOR_ZIG}\nexec {shlex.quote(str(zig))} {command} "$@"\n'
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    return {f"CMAKE_{name}": folder / name for name in commands}


def translated_shaders() -> int:
    folder = debian.unpacked("spirv-cross", "spirv-cross")
    command = [*debian.loader(folder), str(folder / "usr/bin/spirv-cross"), "-", "--msl"]
    count = 0
    for name in binary.shader_names():
        shader = replace(binary.load_shader(name), is_own=False)  # so that no code is pruned
        if any(
            opcode == binary.Opcode.TYPE_COOPERATIVE_MATRIX for opcode, _ in shader.declarations
        ):
            continue  # MoltenVK offers none
        edits = Edits.of(_MOLTENVK)
        module = edited(shader, edits).specialized(shader.constant_defaults, freeze=edits.freezes)
        ran = subprocess.run(
            [*command, "--msl-version", "30100"], input=module, capture_output=True
        )
        if ran.returncode:
            raise OSError(f"{name} does not translate: {ran.stderr.decode()}")
        if found := _UNWANTED.search(ran.stdout.decode()):
            raise OSError(f"in Metal's language, {name} has {found[0]}")
        count += 1
    return count
