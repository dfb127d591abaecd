"""Run a .tflite model on images or .npy files, and show or save what it gives."""

import argparse
import math
import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import vkops as vk
from vkops._cli import options, run_outputs
from vkops._cli.devices import describe
from vkops._cli.labels import Labels
from vkops._cli.output import plain, print_json, print_table
from vkops._cli.run_inputs import Preparation, Scaling
from vkops._dtypes import Array
from vkops._errors import ArgumentError, ModelError
from vkops.tflite import Model, load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="a .tflite file")
    add(
        "inputs",
        metavar="INPUT",
        type=Path,
        nargs="+",
        help="an image or .npy file for each input; a model with one input runs on each in turn",
    )
    add("--labels", metavar="FILE", type=Path, help="a text file with one class name a line")
    add("--top", metavar="N", type=options.whole_number, default=5, help="classes to show (5)")
    add("--output", metavar="FILE", type=Path, help="save the result as .npy, .npz or an image")
    add("--size", metavar="HxW", type=_size, help="resize images to this, not to the model's size")
    add("--mean", type=_numbers, help="a pixel p becomes (p - MEAN) / STD; one number or R,G,B")
    add("--std", type=_numbers, help="with neither, float inputs get 127.5 for both: -1 to 1")
    add("--real", action="store_true", help=".npy files hold real values, not stored integers")
    add("--repeat", metavar="N", type=options.whole_number, default=0, help="time N more runs")
    add("--profile", action="store_true", help="list the device time of each dispatch")
    options.add_device(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> None:
    try:
        model = load(arguments.model)
    except ModelError as error:
        raise ModelError(f"{arguments.model}: {error}") from None
    groups = _groups(model, arguments)
    labels = None if arguments.labels is None else Labels.read(arguments.labels)
    runs = []
    with options.chosen_device(arguments) as device:
        for paths in groups:
            runs.append(_run_once(model, paths, labels, arguments))
            if not arguments.json:
                _print_run(runs[-1], device)
    if arguments.json:
        print_json({"model": str(arguments.model), "device": describe(device), "runs": runs})


def _groups(model: Model, arguments: argparse.Namespace) -> list[list[Path]]:
    """The files of each run."""
    paths = arguments.inputs
    if len(paths) == len(model.inputs):
        return [paths]
    if len(model.inputs) != 1:
        raise ArgumentError(
            f"the model needs a file for each of its inputs, {list(model.inputs)}, not {len(paths)}"
        )
    if arguments.output is not None:
        raise ArgumentError(f"--output saves one run, not {len(paths)}; give one input file")
    return [[path] for path in paths]


def _run_once(
    model: Model, paths: Sequence[Path], labels: Labels | None, arguments: argparse.Namespace
) -> dict[str, Any]:
    scaling = Scaling.of(arguments.mean, arguments.std)
    preparation = Preparation(arguments.size, scaling, arguments.real)
    arrays = list(map(preparation.read, paths, model._inputs))
    results = dict(zip(model.outputs, model(*arrays), strict=True))
    report: dict[str, Any] = {
        "inputs": list(map(str, paths)),
        "outputs": run_outputs.summaries(results, labels, arguments.top),
    }
    if arguments.output is not None:
        report["saved"] = run_outputs.save(results, arguments.output, scaling, arguments.real)
    if arguments.repeat:
        report["timing"] = _timing(model, arrays, arguments.repeat)
    if arguments.profile:
        report["profile"] = [
            {"op": each.op, "shader": each.shader, "seconds": each.seconds}
            | {"shape": each.output.shape, "dtype": each.output.dtype.name}
            for each in model.profile(*arrays)
        ]
    return report


def _timing(model: Model, arrays: Sequence[Array], runs: int) -> dict[str, float]:
    seconds = []
    for _ in range(runs):
        start = perf_counter()
        for result in model(*arrays):
            result.numpy()
        seconds.append(perf_counter() - start)
    return {
        "runs": runs,
        "median_seconds": statistics.median(seconds),
        "best_seconds": min(seconds),
    }


def _print_run(report: dict[str, Any], device: vk.Device) -> None:
    print(plain(f"{', '.join(report['inputs'])} on {device.name}"))
    for summary in report["outputs"]:
        run_outputs.print_summary(summary)
    for path in report.get("saved", ()):
        print(plain(f"saved {path}"))
    if timing := report.get("timing"):
        print(
            f"{timing['median_seconds'] * 1e3:.3f} ms a run, NumPy in to NumPy out (median of "
            f"{timing['runs']}; best {timing['best_seconds'] * 1e3:.3f} ms)"
        )
    if "profile" in report:
        _print_profile(report["profile"])


def _print_profile(dispatches: Sequence[dict[str, Any]]) -> None:
    total = sum(each["seconds"] for each in dispatches)
    rows = [("op", "shader", "output", "ms", "share")]
    for each in dispatches:
        output, seconds = run_outputs.described(each), each["seconds"]
        share = f"{seconds / total:.1%}" if total else ""
        rows.append((each["op"], each["shader"], output, f"{seconds * 1e3:.3f}", share))
    print_table(
        [*rows, (f"{len(dispatches)} dispatches", "", "", f"{total * 1e3:.3f}", "")], left=3
    )


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9][0-9]{0,3})(?:[xX,]([1-9][0-9]{0,3}))?", text)
    if not match:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a size up to 9999, such as 96 or 480x640"
        )
    return int(match[1]), int(match[2] or match[1])


def _numbers(text: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        numbers = (math.nan,)
    if not all(map(math.isfinite, numbers)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or several with commas")
    return numbers
