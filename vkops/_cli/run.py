"""Run a .tflite or .onnx model on images, sounds or arrays, and show or save what it gives."""

import argparse
import math
import re
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any

import vkops as vk
from vkops._cli import options, run_files, run_outputs
from vkops._cli.devices import describe
from vkops._cli.labels import Labels, OwnLabels
from vkops._cli.options import plain, print_json, print_table, progress, waiting
from vkops._cli.preprocessor import Preprocessor
from vkops._cli.run_description import description, print_description
from vkops._cli.run_files import Group
from vkops._cli.run_inputs import (
    ARRAY_SUFFIXES,
    Input,
    Preparation,
    Scaling,
    batch_size,
    misfit,
    random_values,
    zeros,
)
from vkops._cli.run_outputs import (
    USUAL_MIN_SCORE,
    Detector,
    Listing,
    channels_first,
    choices,
    described,
    draw,
    print_detections,
    print_summary,
    save,
)
from vkops._dtypes import Array
from vkops._errors import ArgumentError, ModelError, ShapeError
from vkops._model.model import Model

_FOR_A_RUN = "labels encoding top min_score output size mean std real rate repeat profile".split()
_RANDOM_RUNS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="a .tflite or .onnx file")
    add(
        "inputs",
        metavar="INPUT",
        nargs="*",
        help="an image, WAV or array file for each input, in order or as NAME=FILE; or one .npz "
        "for all. With none, the model is described",
    )
    add("--random", action="store_true", help="time the model on random inputs")
    add("--rate", metavar="N", type=options.whole_number, help="of WAV files, in samples a second")
    add("--labels", metavar="FILE", type=Path, help="one class name a line, not the model's own")
    add("--encoding", help="of the labels, if it is not UTF-8, -16 or -32; such as cp1252")
    add("--top", metavar="N", type=options.whole_number, help="classes (5) or boxes (all) to show")
    add("--min-score", metavar="S", type=_number, help=f"of the boxes to show ({USUAL_MIN_SCORE})")
    add(
        "--output",
        metavar="FILE",
        type=Path,
        help="save the result as .npy, .npz, .wav or an image",
    )
    add("--size", metavar="HxW", type=_size, help="resize images to this, not to the model's size")
    add("--mean", type=_numbers, help="a pixel p becomes (p - MEAN) / STD; one number or R,G,B")
    add("--std", type=_numbers, help="with neither, those that the model comes with")
    add("--real", action="store_true", help=".npy files hold real values, not stored integers")
    add("--signature", metavar="NAME", help="the entry point to run, in place of the first graph")
    add("--stop-at", metavar="TENSOR", action="append", help="give this tensor as an output")
    add("--repeat", metavar="N", type=options.whole_number, default=0, help="time N more runs")
    add("--profile", action="store_true", help="list the device time of each dispatch")
    options.add_device(parser)
    options.add_json(parser)


@dataclass(frozen=True)
class _Setup:
    """What all the runs of one command share."""

    model: Model
    preparation: Preparation
    listing: Listing
    detector: Detector | None
    has_metadata: bool


def run(arguments: argparse.Namespace) -> None:
    try:
        model = _loaded(arguments)
    except ModelError as error:
        hint = ", which here is --stop-at TENSOR" * str(error).endswith("to stop before them")
        raise ModelError(f"{arguments.model}: {error}{hint}") from None
    if arguments.random and arguments.inputs:
        raise ArgumentError("--random stands in for the input files; give one or the other")
    if not (arguments.inputs or arguments.random) or not model.inputs:
        return _describe(model, arguments)
    groups = run_files.groups(arguments.inputs, model.inputs) if arguments.inputs else [{}]
    if len(groups) > 1 and arguments.output is not None:
        raise ArgumentError(f"--output saves one run, not {len(groups)}; give one input file")
    setup, runs = _setup(model, arguments), []
    with options.chosen_device(arguments) as device:
        for group in groups:
            runs.append(_run_once(setup, group, arguments))
            if not arguments.json:
                _print_run(runs[-1], device, setup.has_metadata)
    if arguments.json:
        print_json({"model": str(arguments.model), "device": describe(device), "runs": runs})
    return None


def _describe(model: Model, arguments: argparse.Namespace) -> None:
    for name in _FOR_A_RUN:
        if getattr(arguments, name):
            raise ArgumentError(f"--{name.replace('_', '-')} needs input files, or --random")
    if arguments.json:
        print_json({"model": str(arguments.model), **description(model)})
    else:
        print_description(description(model))


def _loaded(arguments: argparse.Namespace) -> Model:
    return load_model(arguments.model, arguments.stop_at, arguments.signature)


def _setup(model: Model, arguments: argparse.Namespace) -> _Setup:
    if arguments.encoding is not None and arguments.labels is None:
        raise ArgumentError("--encoding is that of the labels; add --labels, or leave it out")
    labels = arguments.labels and Labels.read(arguments.labels, arguments.encoding)
    lines, own = (_from_metadata(model, name) for name in ("labels", "normalization"))
    labels = labels or (OwnLabels(arguments.model, lines) if lines else None)
    scaling = Scaling.of(arguments.mean, arguments.std)
    detector = Detector.of(model._graph)
    if detector is None and arguments.min_score is not None:
        raise ArgumentError("--min-score is for boxes, and the model gives none; leave it out")
    config = Preprocessor.beside(arguments.model)
    own = Scaling(own.mean, own.std, "the model") if own else config.scaling
    preparation = Preparation(
        arguments.size,
        scaling,
        arguments.real,
        own,
        detector is not None,
        config.size,
        config.rate or arguments.rate,
    )
    listing = Listing(labels, arguments.top, choices(model))
    return _Setup(model, preparation, listing, detector, bool(lines or own))


def _from_metadata(model: Model, name: str) -> Any:
    """Damaged metadata does not stop a sound model."""
    try:
        return getattr(model, name)
    except ModelError as error:
        print(plain(f"running without the model's {name}: {error}"), file=sys.stderr)
        return None


def _inputs(setup: _Setup, group: Group, arguments: argparse.Namespace) -> dict[str, Input]:
    slots = dict(zip(setup.model.inputs, setup.model._inputs, strict=True))
    if arguments.random:
        return {
            name: Input(Path("random values"), slot, random_values(slot, arguments.size), False)
            for name, slot in slots.items()
        }
    read = setup.preparation.read
    found = {
        name: read(group[name].path, slot, group[name].member)
        for name, slot in slots.items()
        if name in group
    }
    _refuse_idle_options([*found.values()], arguments)
    return found


def _run_once(setup: _Setup, group: Group, arguments: argparse.Namespace) -> dict[str, Any]:
    model, given = setup.model, _inputs(setup, group, arguments)
    inputs = [*given.values()]
    arrays = [given[name].values if name in given else zeros(x) for name, x in model.inputs.items()]
    calls = _calls(model, arrays, batch_size(inputs[0]))
    try:
        results = _results(model, calls)
    except ShapeError as error:
        raise misfit(inputs, error) from None
    report: dict[str, Any] = {"inputs": [*dict.fromkeys(str(each.path) for each in inputs)]}
    if zeroed := [name for name in model.inputs if name not in given]:
        report["zeroed"] = zeroed
    results_first = channels_first(inputs[0], arguments.model.suffix.lower() == ".onnx")
    setup = replace(setup, listing=replace(setup.listing, is_first=results_first))
    report |= _findings(setup, inputs, results, arguments)
    if (path := arguments.output) is not None:
        if setup.detector is None or path.suffix.lower() in (*ARRAY_SUFFIXES, ".wav"):
            rate = arguments.rate or inputs[0].rate or setup.preparation.rate
            form = setup.preparation.scaling, arguments.real, results_first, rate
            report["saved"] = save(results, path, *form)
        else:
            draw(report["detections"], inputs[0], path)
            report["saved"] = [str(path)]
    if runs := arguments.repeat or _RANDOM_RUNS * arguments.random:
        report["timing"] = _timing(model, calls, runs)
    if arguments.profile:
        report["profile"] = [
            {"op": each.op, "shader": each.shader, "seconds": each.seconds}
            | {"shape": each.output.shape, "dtype": each.output.dtype.name}
            for arrays in calls
            for each in model.profile(*arrays)
        ]
    return report


def _findings(
    setup: _Setup,
    inputs: Sequence[Input],
    results: dict[str, vk.Tensor],
    arguments: argparse.Namespace,
) -> dict[str, Any]:
    """The outputs' summaries, any boxes, and where the labels and the normalization came from."""
    listing, found = setup.listing, dict[str, Any]()
    if setup.detector is not None:
        least = USUAL_MIN_SCORE if arguments.min_score is None else arguments.min_score
        boxes = setup.detector.detections([*results.values()], listing, least, inputs[0])
        found = {"min_score": least, "detections": boxes}
        listing = replace(listing, labels=None, top=None, ranks=False)
    found["outputs"] = summaries = run_outputs.summaries(results, listing, batch_size(inputs[0]))
    items = (item for each in summaries for item in (each, *each.get("batch", ())))
    listed = [*found.get("detections", ()), *(x for item in items for x in item.get("top", ()))]
    if arguments.labels is not None or any(each["label"] is not None for each in listed):
        found["labels"] = {"source": str(arguments.labels or "the model")}
    if scaling := next((each.scaling for each in inputs if each.scaling), None):
        found["normalization"] = {
            "mean": scaling.mean,
            "std": scaling.std,
            "source": scaling.source,
        }
    return found


def _refuse_idle_options(inputs: Sequence[Input], arguments: argparse.Namespace) -> None:
    images = sum(each.is_image for each in inputs)
    if arguments.size and not images:
        raise ArgumentError(
            f"--size resizes images, and {inputs[0].path} is an array; leave it out, and save the "
            "array at that size"
        )
    saves_sound = arguments.output and arguments.output.suffix.lower() == ".wav"
    if arguments.rate and not saves_sound and not any(each.rate for each in inputs):
        raise ArgumentError("--rate is for WAV files, and none is read or written; leave it out")
    saves_arrays = arguments.output and arguments.output.suffix.lower() in ARRAY_SUFFIXES
    if arguments.real and images == len(inputs) and not saves_arrays:
        raise ArgumentError("--real is for .npy files, and none is read or written; leave it out")


def _calls(model: Model, arrays: list[Array], batch: int) -> list[list[Array]]:
    """The arguments of one call; or of one for each item, if the model's batch is fixed at 1."""
    is_batch = batch > 1 and all(array.shape[:1] == (batch,) for array in arrays)
    if is_batch and not vk.validate(model, *arrays):
        items = [[array[place : place + 1] for array in arrays] for place in range(batch)]
        if vk.validate(model, *items[0]):
            return items
    return [arrays]


def _results(model: Model, calls: Sequence[Sequence[Array]]) -> dict[str, vk.Tensor]:
    with waiting("building the model's kernels, and running it"):
        by_output = zip(*[_afresh(model, arrays) for arrays in calls], strict=True)
        results = dict(zip(model.outputs, map(_joined, by_output), strict=True))
        vk.synchronize()
    return results


def _afresh(model: Model, arrays: Sequence[Array]) -> tuple[vk.Tensor, ...]:
    model.reset()  # so that no file's result depends on the files before it
    return model(*arrays)


def _joined(parts: Sequence[vk.Tensor]) -> vk.Tensor:
    if len(parts) == 1:
        return parts[0]
    return vk.concatenate(parts) if parts[0].shape[:1] == (1,) else vk.stack(parts)


def _timing(model: Model, calls: Sequence[Sequence[Array]], runs: int) -> dict[str, float]:
    seconds = []
    for _ in progress(range(runs), "timing", "run"):
        start = perf_counter()
        for arrays in calls:
            for result in model(*arrays):
                result.numpy()
        seconds.append(perf_counter() - start)
    return {
        "runs": runs,
        "median_seconds": statistics.median(seconds),
        "best_seconds": min(seconds),
    }


def _print_run(report: dict[str, Any], device: vk.Device, has_metadata: bool) -> None:
    print(plain(f"{', '.join(report['inputs'])} on {device.name}"))
    if has_metadata:
        _print_sources(report)
    if zeroed := report.get("zeroed"):
        print(plain(f"zeros for the inputs that have no file: {', '.join(zeroed)}"))
    for summary in report["outputs"]:
        print_summary(summary)
    if "detections" in report:
        print_detections(report["detections"], report["min_score"])
    for path in report.get("saved", ()):
        print(plain(f"saved {path}"))
    if timing := report.get("timing"):
        print(
            f"{timing['median_seconds'] * 1e3:.3f} ms a run, NumPy in to NumPy out (median of "
            f"{timing['runs']}; best {timing['best_seconds'] * 1e3:.3f} ms)"
        )
    if "profile" in report:
        _print_profile(report["profile"])


def _print_sources(report: dict[str, Any]) -> None:
    if labels := report.get("labels"):
        print(plain(f"labels from {labels['source']}"))
    if scaling := report.get("normalization"):
        mean, std = (",".join(f"{x:g}" for x in scaling[name]) for name in ("mean", "std"))
        print(f"normalization from {scaling['source']}: mean {mean}, std {std}")


def _print_profile(dispatches: Sequence[dict[str, Any]]) -> None:
    total = sum(each["seconds"] for each in dispatches)
    rows = [("op", "shader", "output", "ms", "share")]
    for each in dispatches:
        output, seconds = described(each), each["seconds"]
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


def _number(text: str) -> float:
    if "," in text:
        raise argparse.ArgumentTypeError(f"{text!r} is not one number")
    return _numbers(text)[0]


def _numbers(text: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        numbers = (math.nan,)
    if not all(map(math.isfinite, numbers)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or several with commas")
    return numbers


def load_model(
    path: Path, outputs: Sequence[str] | None = None, signature: str | None = None
) -> Model:
    if path.suffix.lower() != ".onnx":
        return vk.tflite.load(path, outputs=outputs, signature=signature)
    if signature is not None:
        raise ArgumentError("an .onnx model has no signatures; leave --signature out")
    return vk.onnx.load(path, outputs=outputs)
