"""What `__array_namespace_info__` tells a library."""

from __future__ import annotations

from typing import Any

from vkops._dtypes import BFLOAT16, DTYPES, FLOAT16, FLOAT32, INT32, DType
from vkops._ops.namespace.dtype_functions import Kind, isdtype
from vkops._runtime.device import Device, check_device
from vkops._runtime.discovery import default_device, devices
from vkops._spec import MAX_RANK


class Inspection:
    """The Array API's questions about vkops. All devices have the same dtypes."""

    def capabilities(self) -> dict[str, Any]:
        """Which of the standard's optional parts there are."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        """As `vk.default_device`."""
        return default_device()

    def devices(self) -> tuple[Device, ...]:
        """As `vk.devices`."""
        return tuple(devices())

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType]:
        """What Python's numbers become, and what indices are."""
        check_device(device)
        return {"real floating": FLOAT32, "integral": INT32, "indexing": INT32}

    def dtypes(
        self, *, device: Device | None = None, kind: Kind | tuple[Kind, ...] | None = None
    ) -> dict[str, DType]:
        """The dtypes of `kind` that both vkops and the standard have, by name."""
        check_device(device)
        standard = (each for each in DTYPES if each not in (FLOAT16, BFLOAT16))
        return {each.name: each for each in standard if kind is None or isdtype(each, kind)}
