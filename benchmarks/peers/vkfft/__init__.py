"""VkFFT, as Debian has it. It is all headers, so a small program is built around it."""

import math
import os
import struct
import subprocess
from pathlib import Path

import numpy as np

import toolchain
import vkops as vk
from benchmarks.peers import MissingError, require
from benchmarks.series import Series
from ci import debian
from ci.commands import run
from vkops._bench.case import Timing, measure
from vkops._dtypes import Array, is_complex
from vkops._runtime.drivers import installed_loader

_SOURCE = Path(__file__).with_name("transform.cpp")
_RANKS = {"fft": 1, "fft2": 2}


class VkfftPeer:
    def __init__(self, device: vk.Device) -> None:
        try:
            self._program, self._device = _built(), device
        except OSError as error:
            raise MissingError(str(error)) from None
        number = int(run(Path.cwd(), str(self._program)))
        self.version = f"{number // 10_000}.{number // 100 % 100}.{number % 100}"

    def time(self, series: Series, budget: float) -> tuple[Timing, Array]:
        step, *others = series.steps
        require(step.op in _RANKS and not others, step.op)
        require(len(step.args) == 1 and not step.kwargs, "options of a transform")
        (x,), rank = series.inputs, _RANKS[step.op]
        require(is_complex(x.dtype), "real lines")
        sizes = x.itemsize, math.prod(x.shape[:-rank]), *x.shape[: -rank - 1 : -1]
        command = [str(self._program), self._device.name, *map(str, sizes)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            asking, answering, calls = process.stdin, process.stdout, list[None]()
            assert asking
            assert answering
            asking.write(x.tobytes())

            def finish() -> None:
                asking.write(struct.pack("I", len(calls)))
                asking.flush()
                calls.clear()
                if not answering.read(1):
                    raise RuntimeError("it crashed")

            timing, _ = measure(lambda: calls.append(None), budget, finish)
            asking.close()
            return timing, np.frombuffer(answering.read(), x.dtype).reshape(x.shape)


def _built() -> Path:
    folder, tools = debian.unpacked("vkfft", "libvkfft-dev"), toolchain.prefix()
    program = folder / "transform"
    if not program.exists() or program.stat().st_mtime < _SOURCE.stat().st_mtime:
        includes = folder / "usr/include", tools / "include"
        run(
            folder,
            *(os.environ.get("CXX", "c++"), "-std=c++20", "-O1", str(_SOURCE), "-o", str(program)),
            *(f"-I{each}" for each in includes),
            *(f"-L{tools}/lib", f"-Wl,-rpath,{tools}/lib", "-lglslang", str(installed_loader())),
        )
    return program
