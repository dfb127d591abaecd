"""Cross-builds the wheels into dist/, and tries Windows' under wine and Arm's under qemu.

For macOS it links the module, and translates the shaders to Metal's language.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from ci.platforms import arm, macos, tools, windows

_SYSTEMS = {"arm": arm, "windows": windows, "macos": macos}  # the slowest first


def _tried(name: str) -> bool:
    start = time.perf_counter()
    try:
        verdict = _SYSTEMS[name].check()
    except OSError as error:
        print(f"{name}: {error}", file=sys.stderr, flush=True)
        return False
    print(f"{name}: {verdict} ({time.perf_counter() - start:.0f} s)", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser("python -m ci.platforms", description=__doc__)
    parser.add_argument(
        "systems", nargs="*", metavar="SYSTEM", help=f"any of {', '.join(_SYSTEMS)}"
    )
    names = parser.parse_args().systems or list(_SYSTEMS)
    if unknown := set(names) - _SYSTEMS.keys():
        parser.error(f"no system is named {', '.join(unknown)}")
    tools.install([package for name in names for package in _SYSTEMS[name].DEBIAN_PACKAGES])
    tools.building_python()  # before the threads, which would each fetch it
    with ThreadPoolExecutor(2) as pool:
        return int(not all([*pool.map(_tried, names)]))


if __name__ == "__main__":
    sys.exit(main())
