"""The `vkops` command.

Each command is a module of this package with `add_arguments(parser)` and `run(arguments)`, which
returns the exit status or None. Only the chosen one is imported.
"""

import argparse
import importlib
import importlib.metadata
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from vkops._cli.options import plain
from vkops._errors import VkopsError
from vkops._system import is_closed_pipe

COMMANDS = {
    "devices": "list the Vulkan devices, best first",
    "driver": "install a software driver, and on a Mac one for its GPU",
    "glslang": "install the compiler for your own GLSL kernels",
    "validation": "install Vulkan's validation layer, for testing your own kernels",
    "check": "compare every op on a device with its NumPy reference",
    "bench": "time the ops on a device",
    "tune": "find the fastest kernels for a device, and keep them for later runs",
    "run": "run a .tflite or .onnx model on images or .npy files",
}
_INSTALLS = "driver", "glslang", "validation"  # these share a module
_AS_BY_SIGPIPE = 141

# The extra that brings each optional module.
_EXTRAS = {
    "onnx": "onnx",
    "PIL": "tflite",
    "flatbuffers": "tflite",
    "rattler": "cpu",
    "tflite": "tflite",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {plain(message)}; see {self.prog} --help\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A failure prints one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # users' names may not fit its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _run(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        return _fail(f'this needs {error.name}; run `pip install "vkops[{_EXTRAS[error.name]}]"`')
    except (VkopsError, OSError, MemoryError) as error:
        if is_closed_pipe(error):  # the reader, such as `head`, has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _AS_BY_SIGPIPE
        return _fail(str(error) or "the host is out of memory")


def _run(argv: Sequence[str]) -> int:
    parser = _Parser(prog="vkops", description="Exact, fast tensor ops on any Vulkan device.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if argv and argv[0] == name:
            source = "install" if name in _INSTALLS else name
            module = importlib.import_module(f"{__name__}.{source}")
            command.description = module.__doc__
            command.set_defaults(run_command=module.run, command=name)
            module.add_arguments(command)
    arguments = parser.parse_args(argv)
    if arguments.version:
        print("vkops", importlib.metadata.version("vkops"))
        return 0
    if "run_command" not in arguments:
        parser.error(f"name a command: {', '.join(COMMANDS)}")
    return int(arguments.run_command(arguments) or 0)


def _fail(message: str) -> int:
    print(f"vkops: {plain(message)}", file=sys.stderr)
    return 1
