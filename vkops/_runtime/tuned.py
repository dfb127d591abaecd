"""The variants that `vkops tune` found fastest, kept in the user's cache."""

import hashlib
import json
import tempfile
from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path

from vkops._capabilities import Capabilities
from vkops._downloads import cache_folder
from vkops._native import VERSION


def table_path(device: Capabilities) -> Path:
    """A file for each chip, driver, set of features and version of vkops, so none goes stale."""
    identity = astuple(device.chip), sorted(device.features), astuple(device.limits)
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    return cache_folder() / "tuned" / f"{VERSION}-{digest}.json"


def load_table(device: Capabilities) -> dict[str, str]:
    """A variant's name for each shape class. A table that cannot be read is an empty one."""
    try:
        table = json.loads(table_path(device).read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return table if isinstance(table, dict) else {}


def save_table(
    device: Capabilities, table: Mapping[str, str], before: Mapping[str, str] | None = None
) -> Path:
    """Store what differs from the table `before`, and keep what other runs have stored since."""
    import filelock  # it would slow `import vkops`

    path, before = table_path(device), before or {}
    path.parent.mkdir(parents=True, exist_ok=True)
    changed = {name for name in (*table, *before) if table.get(name) != before.get(name)}
    with (
        filelock.FileLock(path.with_suffix(".lock")),
        tempfile.TemporaryDirectory(dir=path.parent) as folder,
    ):
        merged = {name: each for name, each in load_table(device).items() if name not in changed}
        merged |= {name: table[name] for name in changed & table.keys()}
        written = Path(folder, path.name)
        written.write_text(json.dumps(merged, indent=1, sort_keys=True))
        return written.replace(path)
