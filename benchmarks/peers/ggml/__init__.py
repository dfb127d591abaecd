"""ggml's Vulkan back end, as Debian builds it. It needs Debian's C library, and so a process."""

import multiprocessing
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from typing import Any

import vkops as vk
from benchmarks.peers import MissingError, require
from benchmarks.peers.ggml import llama, ops
from benchmarks.peers.ggml.library import Backend
from benchmarks.series import Series
from ci import debian
from vkops._bench.case import Timing
from vkops._dtypes import Array


class GgmlPeer:
    def __init__(self, device: vk.Device) -> None:
        try:
            self._folder = debian.unpacked("ggml", "libggml1-backend-vulkan")
            self._device = device
            self._start()
            self.version: str = self._ask(Backend.version)
        except (OSError, RuntimeError) as error:
            raise MissingError(str(error)) from None

    def time(self, series: Series, budget: float) -> tuple[Timing, Array]:
        for step in series.steps:  # before they are sent, as not all arguments can be
            require(hasattr(ops.Ops, step.op), step.op)
        found: tuple[Timing, Array] = self._ask(ops.time, series, budget)
        return found

    def time_llama(
        self, weights: Mapping[str, Any], tokens: Array, budget: float
    ) -> tuple[Timing, Array]:
        """The time to take in these tokens of SmolLM2, and the logits of the next."""
        found: tuple[Timing, Array] = self._ask(llama.time, weights, tokens, budget)
        return found

    def _start(self) -> None:
        variables = dict(os.environ)
        if self._device.kind == "cpu":  # it would pass over such a device, and emulate matrices
            others = "*lvp*" if "SwiftShader" in self._device.name else "*swiftshader*"
            variables |= {"GGML_VK_VISIBLE_DEVICES": "0", "GGML_VK_DISABLE_COOPMAT": "1"}
            variables["VK_LOADER_DRIVERS_DISABLE"] = others
        self._connection, theirs = multiprocessing.Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (it lives as long as the process)
        arguments = str(theirs.fileno()), str(debian.libraries(self._folder)), self._device.name
        with theirs:
            self._process = subprocess.Popen(
                [*debian.python(self._folder), "-m", __name__, *arguments],
                env=variables,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
            )

    def _ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(backend, *arguments)`, in that process. ggml aborts on much that it lacks."""
        try:
            self._connection.send((function, arguments))
            answer = self._connection.recv()
        except (EOFError, OSError):
            self._process.wait()
            with self._log, self._connection:
                self._log.seek(0)
                last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            self._start()
            raise RuntimeError(f"it crashed: {last_line}") from None
        if isinstance(answer, Exception):
            raise answer
        return answer
