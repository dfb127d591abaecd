"""Installs packages from conda-forge into a folder. It must be run as a program of its own:

    python -P _conda_fetch.py [--progress] FOLDER PACKAGE...

rattler's worker threads cannot be joined, and one that wakes while Python shuts down crashes the
process. So no other process starts them, and this one ends without that shutdown.

It prints the installed versions as JSON, or else the cause of the failure, and exits with 1. The
build runs it too, so it imports nothing of vkops.
"""

import argparse
import asyncio
import json
import os
from collections.abc import Sequence


async def install(folder: str, packages: Sequence[str], show_progress: bool) -> dict[str, str]:
    import rattler

    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=virtual)
    await rattler.install(records, folder, show_progress=show_progress)
    return {record.name.normalized: str(record.version) for record in records}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("packages", nargs="+")
    parser.add_argument("--progress", action="store_true")
    arguments = parser.parse_args()
    status = 1
    try:
        versions = asyncio.run(install(arguments.folder, arguments.packages, arguments.progress))
        print(json.dumps(versions), flush=True)
        status = 0
    except Exception as error:  # rattler's exceptions have no base class of their own
        print(*str(error).split(), flush=True)
    finally:
        os._exit(status)


if __name__ == "__main__":
    main()
