"""`python conda_python.py FOLDER PLATFORM` unpacks conda-forge's Python 3.12 for that system."""

import asyncio
import os
import sys
from pathlib import Path
from typing import Any

import rattler
from rattler.package_streaming import download_and_extract


async def unpack(folder: Path, platform: Any) -> None:
    names = ["__win"] if platform.startswith("win") else ["__osx", "__unix"]
    version = rattler.Version("14"), rattler.BuildString("0")
    virtual = [rattler.GenericVirtualPackage(rattler.PackageName(x), *version) for x in names]
    records = await rattler.solve(
        ["conda-forge"], ["python 3.12.*"], platforms=[platform, "noarch"], virtual_packages=virtual
    )
    for record in records:  # installing them would take that system's own tools
        await download_and_extract(rattler.Client(), record.url, folder)


if __name__ == "__main__":
    asyncio.run(unpack(Path(sys.argv[1]), sys.argv[2]))
    os._exit(0)  # as rattler's threads can crash Python's shutdown
