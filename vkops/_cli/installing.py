"""What the commands that download a program share."""

import argparse
import sys

from vkops._cli.output import plain
from vkops._downloads import Download


def add_action(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["install"], help="download it from conda-forge")


def install(download: Download) -> None:
    version = download.install(show_progress=sys.stderr.isatty())
    print(f"Installed {download.title} {version} in {plain(str(download.folder))}", flush=True)
