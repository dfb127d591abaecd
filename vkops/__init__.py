"""Exact, fast tensor ops on any Vulkan device."""

import typing as _typing

from vkops import _pickling as _pickling
from vkops._errors import ArgumentError as ArgumentError
from vkops._errors import DeviceError as DeviceError
from vkops._errors import DeviceLostError as DeviceLostError
from vkops._errors import DTypeError as DTypeError
from vkops._errors import KernelError as KernelError
from vkops._errors import LimitError as LimitError
from vkops._errors import LostAssignmentWarning as LostAssignmentWarning
from vkops._errors import ModelError as ModelError
from vkops._errors import NoDeviceError as NoDeviceError
from vkops._errors import OutOfMemoryError as OutOfMemoryError
from vkops._errors import QuantError as QuantError
from vkops._errors import ShapeError as ShapeError
from vkops._errors import VkopsError as VkopsError
from vkops._native import VERSION as _VERSION
from vkops._ops.core import asarray as asarray
from vkops._ops.validation import Status as Status
from vkops._ops.validation import validate as validate
from vkops._quant import Quant as Quant
from vkops._runtime.device import Device as Device
from vkops._runtime.discovery import default_device as default_device
from vkops._runtime.discovery import devices as devices
from vkops._runtime.discovery import synchronize as synchronize
from vkops._spec import Spec as Spec
from vkops._tensor import Tensor as Tensor

__version__ = _VERSION
__array_api_version__ = "2025.12"

# The rest is imported on first use, which keeps `import vkops` quick.
if _typing.TYPE_CHECKING:
    from vkops import _interop as _interop
    from vkops import linalg as linalg
    from vkops import onnx as onnx
    from vkops import random as random
    from vkops import testing as testing
    from vkops import tflite as tflite
    from vkops import typing as typing
    from vkops._compiler import compile as compile
    from vkops._ops.algebra import *  # noqa: F403
    from vkops._ops.arranging import *  # noqa: F403
    from vkops._ops.boxes import *  # noqa: F403
    from vkops._ops.custom import *  # noqa: F403
    from vkops._ops.elementwise import *  # noqa: F403
    from vkops._ops.elementwise.aliases import *  # noqa: F403
    from vkops._ops.elementwise.functions import *  # noqa: F403
    from vkops._ops.indexing import *  # noqa: F403
    from vkops._ops.layout import *  # noqa: F403
    from vkops._ops.namespace import *  # noqa: F403
    from vkops._ops.namespace.inspection import Inspection as _Inspection
    from vkops._ops.networks import *  # noqa: F403
    from vkops._ops.numerics import *  # noqa: F403
    from vkops._ops.products import *  # noqa: F403
    from vkops._ops.reduce import *  # noqa: F403
    from vkops._ops.scan import *  # noqa: F403
    from vkops._ops.sort import *  # noqa: F403
    from vkops._ops.statistics import *  # noqa: F403

    __array_namespace_info__ = _Inspection
else:
    from vkops._lazy import attribute as __getattr__  # noqa: F401
    from vkops._lazy import names as __dir__  # noqa: F401
