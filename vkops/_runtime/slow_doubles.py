"""Which devices are slow at float64, and the warning that says so."""

import re

from vkops._capabilities import Capabilities

HEAVY_WORK = 2**26  # such as a function of half a million elements, or a product of matrices of 128

# Vulkan reports no rate. These GPUs' is at least an eighth of float32's, by their makers' figures.
_QUICK = re.compile(
    r"\b(G?[PV]100|A100|A30|G?H[12]00|[AH]800|G?B200|TITAN V"
    r"|Radeon (Pro )?VII|MI\d+X?|U?HD Graphics [56]\d\d)\b"
)


def slowness(name: str, device: Capabilities) -> str | None:
    """What to tell the user of a heavy float64 op on the device of this name, if anything."""
    if "float64" in device.features and (device.kind == "cpu" or _QUICK.search(name)):
        return None
    how = "runs float64 slowly" if "float64" in device.features else "emulates float64"
    return (
        f"{name} {how}, and float32 is many times quicker; pass dtype='float32' where tensors are "
        "made, or convert them with astype"
    )
