"""List the Vulkan devices, best first, with their features and limits."""

import argparse
import dataclasses
import textwrap
from typing import Any

from vkops._cli import options
from vkops._cli.options import plain, print_json
from vkops._runtime.device import Device, default_device, devices


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> None:
    default = default_device()
    if arguments.json:
        print_json([describe(each) | {"default": each is default} for each in devices()])
        return
    for index, device in enumerate(devices()):
        mark = ", default" if device is default else ""
        print(f"{index}: {plain(device.name)} [{device.kind}{mark}]")
        limits = device.limits
        _print_list("features", sorted(device.features) or ["none"])
        _print_list(
            "limits",
            [
                f"{limits.max_buffer_range / 2**20:,.0f} MiB a buffer",
                f"{limits.max_invocations:,} invocations",
                f"{limits.max_shared_bytes // 2**10} KiB shared",
                f"subgroups of {limits.subgroup_size}",
            ],
        )


def describe(device: Device) -> dict[str, Any]:
    """The device as the JSON reports give it."""
    return {
        "index": devices().index(device),
        "name": device.name,
        "kind": device.kind,
        "features": sorted(device.features),
        "limits": dataclasses.asdict(device.limits),
    }


def _print_list(title: str, items: list[str]) -> None:
    lead = f"   {title + ':':<10}"
    print(textwrap.fill(", ".join(items), 100, initial_indent=lead, subsequent_indent=" " * 13))
