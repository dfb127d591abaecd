"""Options that several commands share."""

import argparse
import math
import re

from vkops._runtime.device import Device, default_device, find_device


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", help="an index or part of a name (default: VKOPS_DEVICE, else the best)"
    )


def chosen_device(arguments: argparse.Namespace) -> Device:
    return default_device() if arguments.device is None else find_device(arguments.device)


def whole_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def byte_size(text: str) -> int:
    """A size from 1K to 1G, such as 4096, 64K, 1.5M or 256MiB. Units are powers of 1,024."""
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?(?:([KMG])I?)?B?", text.upper())
    nbytes = int(float(match[1]) * 1024 ** " KMG".index(match[2] or " ")) if match else 0
    if not 2**10 <= nbytes <= 2**30:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size from 1K to 1G, such as 16M")
    return nbytes


def shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9][0-9]{0,9}([x,][1-9][0-9]{0,9})*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape, such as 1x3x224x224")
    return tuple(map(int, re.split("[x,]", text)))


def seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value <= 3600:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time above 0 and up to 3600")
    return value
