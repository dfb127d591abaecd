"""Time the variants of each kernel on a device, check their results, and keep those that are
surely faster than vkops's own choice. Later runs on that device and driver use them."""

import argparse
import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import vkops as vk
from vkops._arguments import Shape
from vkops._bench.case import random_values
from vkops._bench.runner import default_size, select
from vkops._cli import options
from vkops._cli.bench import duration
from vkops._cli.devices import describe
from vkops._cli.options import plain, print_json, print_table, progress
from vkops._cli.run import load_model
from vkops._cli.run_inputs import must_be_zeros, zeros
from vkops._errors import ArgumentError, ModelError
from vkops._model.model import Model
from vkops._runtime.tuned import load_table, save_table
from vkops._tuning import Outcome, Tuner, Workload
from vkops.testing._values import Value, on_device


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "models",
        metavar="MODEL",
        type=Path,
        nargs="*",
        help=".tflite or .onnx files to tune for (default: the cases of `vkops bench`)",
    )
    add(
        "--shape",
        type=options.shape,
        action="append",
        default=[],
        help="of a model's inputs, as 1x64; give one for all, or one for each in order",
    )
    add(
        "--case",
        action="append",
        default=[],
        metavar="FILTER",
        help="only the benchmark's cases with these words, as 'matmul float16'; repeatable",
    )
    add("--size", type=options.byte_size, help="of those cases' operands, as for `vkops bench`")
    add("--seconds", type=options.seconds, default=0.03, help="of timing for each variant (0.03)")
    options.add_device(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    device = options.chosen_device(arguments)
    workloads = dict(_workloads(arguments, device))
    before = load_table(device._capabilities)
    tuner = Tuner(device, dict(before), arguments.seconds)
    path = save_table(device._capabilities, {})  # fails now, if it is going to
    outcomes: list[tuple[str, Outcome]] = []
    for name in progress(workloads, "tuning"):
        classes = [each for load in workloads[name]() for each in tuner.classes(load)]
        outcomes += [(name, tuner.choose(each)) for each in progress(classes, plain(name))]
        save_table(device._capabilities, tuner.table, before)  # so that Ctrl-C loses little
        del classes
        device.empty_cache()
    if arguments.json:
        rows = [{"workload": name, **outcome.report()} for name, outcome in outcomes]
        print_json({"device": describe(device), "table": str(path), "shape_classes": rows})
    else:
        _print_winners(outcomes, path)
    wrong = [(name, variant) for name, outcome in outcomes for variant in outcome.wrong]
    sys.stdout.flush()
    for name, variant in wrong:
        print(
            plain(f"vkops: {name}: {variant} gave a wrong result, and is not used"), file=sys.stderr
        )
    return int(bool(wrong))


def _workloads(
    arguments: argparse.Namespace, device: vk.Device
) -> Iterator[tuple[str, Callable[[], list[Workload]]]]:
    """Each one's data is made when its turn comes, but files are checked at once."""

    def maker(function: Any, draw: Callable[[], list[Value]]) -> Callable[[], list[Workload]]:
        def make() -> list[Workload]:
            operands = on_device(draw(), device)
            if isinstance(function, Model):
                return [Workload(*part) for part in function._compiled_parts(*operands)]
            return [Workload(function, operands)]

        return make

    if arguments.shape and not arguments.models:
        raise ArgumentError("--shape is for a model's inputs; --size sets the benchmark's cases")
    for path in arguments.models:
        try:
            model = load_model(path)
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from None
        specs = _input_specs(path, model, arguments.shape)
        yield str(path), maker(model, functools.partial(_model_inputs, specs))
    if arguments.models and not arguments.case:
        if arguments.size:
            raise ArgumentError(
                "--size is for the benchmark's cases; --shape sets a model's inputs"
            )
        return
    for _, case in select(arguments.case)[0]:
        load = case.build(arguments.size or default_size(device))
        yield case.name, maker(vk.compile(load.function), load.drawn)


def _model_inputs(specs: list[vk.Spec]) -> list[Value]:
    pairs = zip(specs, random_values(specs), strict=True)
    return [zeros(spec) if must_be_zeros(spec) else values for spec, values in pairs]


def _input_specs(path: Path, model: Model, shapes: list[Shape]) -> list[vk.Spec]:
    specs = list(model.inputs.values())
    if not shapes:
        # An open axis 0 is the batch, for which 1 is a real size.
        if any(slot.symbolic and any(slot.free_axes) for slot in model._inputs):
            raise ArgumentError(
                f"{path} leaves sizes open in its inputs, {list(model.inputs)}; give those that "
                "you will use, as in --shape 1x64"
            )
        return specs
    if len(shapes) not in (1, len(specs)):
        raise ArgumentError(f"give one --shape, or one for each of {list(model.inputs)}")
    pairs = zip(itertools.cycle(shapes), specs)
    return [vk.Spec(shape, spec.dtype, spec.quant) for shape, spec in pairs]


def _print_winners(outcomes: list[tuple[str, Outcome]], path: Path) -> None:
    rows = [
        [
            name,
            str(each.output),
            str(each.winner),
            *map(duration, (each.seconds, each.tuned_seconds)),
        ]
        for name, each in outcomes
        if each.winner
    ]
    if rows:
        print_table([["workload", "result", "variant", "before", "after"], *rows], left=3)
    tried = sum(each.tried for _, each in outcomes)
    print(f"\nOf {tried:,} variants for {len(outcomes):,} shape classes, {len(rows):,} won.")
    print(f"They are kept in {plain(str(path))}; delete that file to forget them.")
