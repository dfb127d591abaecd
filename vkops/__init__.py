"""Exact, fast tensor ops on any Vulkan device."""

from vkops._errors import (
    ArgumentError,
    DeviceError,
    DeviceLostError,
    DTypeError,
    LimitError,
    ModelError,
    NoDeviceError,
    OutOfMemoryError,
    QuantError,
    ShapeError,
    VkopsError,
)
from vkops._ops.core import asarray
from vkops._ops.elementwise import *  # noqa: F403
from vkops._ops.layout import *  # noqa: F403
from vkops._ops.products import *  # noqa: F403
from vkops._ops.reduce import *  # noqa: F403
from vkops._ops.validation import Status, validate
from vkops._quant import Quant
from vkops._runtime.device import Device
from vkops._runtime.discovery import default_device, devices, synchronize
from vkops._spec import Spec
from vkops._tensor import Tensor
