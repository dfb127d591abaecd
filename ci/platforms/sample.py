"""What each system runs, in a folder that trial.py lays out. It writes outcome.json."""

import _thread
import hashlib
import json
import os
import platform
import runpy
import threading
from pathlib import Path

import numpy as np

import vkops as vk
from vkops._cli import main
from vkops._dtypes import is_inexact
from vkops.testing._cases import all_cases
from vkops.testing._values import on_device

_EVERY = 37  # a prime, so that the sample meets every dtype
# A lavapipe on Arm would abort on the first. The second's reference must need no long double.
_DELICATE = ("exp", "float16"), ("gelu", "float64")


def digest(values: np.ndarray) -> str:
    return hashlib.sha256(values.tobytes()).hexdigest()


def checked_cases(digests: dict[str, str]) -> int:
    cases = [case for case in all_cases() if case.is_by_default]
    delicate = [case for case in cases if (case.op, case.kind) in _DELICATE]
    for number, case in enumerate(chosen := cases[::_EVERY] + delicate):
        case.check(vk.default_device())
        operands = [each for each in case.args if hasattr(each, "dtype")]
        if not any(is_inexact(each.dtype) for each in operands):  # whose bytes are from a C library
            keywords = {name: on_device(value, None) for name, value in case.kwargs.items()}
            result = case.function(*on_device(case.args, None), **keywords)
            if isinstance(result, vk.Tensor) and not is_inexact(result.dtype):
                digests[f"{number} {case.op} {case.kind}"] = digest(result.numpy())
    return len(chosen)


def work_for_ever(x: vk.Tensor) -> None:
    while True:
        (x + x).numpy()


def interrupt(x: vk.Tensor) -> None:
    threading.Timer(0.3, _thread.interrupt_main).start()  # as Ctrl-C does
    try:
        work_for_ever(x)
    except KeyboardInterrupt:
        assert (x + x).tolist() == [2, 4]


if __name__ == "__main__":
    os.environ["VKOPS_KERNEL_CACHE"] = str(cache := Path("cache é").absolute())
    runpy.run_path("example.py")
    (model,) = map(str, Path().glob("*.tflite"))
    assert main(["run", model, "pixels.npy", "--output", "résultat.npy"]) == 0
    assert main(["check", "embedding"]) == 0
    assert any(cache.iterdir())
    digests = {"model": digest(np.load("résultat.npy"))}
    where = f"{platform.system()} {platform.machine()}, {vk.default_device().name}"
    outcome = {"cases": checked_cases(digests), "bytes": digests, "on": where}
    interrupt(pair := vk.asarray([1, 2]))
    Path("outcome.json").write_text(json.dumps(outcome))
    threading.Thread(target=work_for_ever, args=[pair], daemon=True).start()  # as it exits
