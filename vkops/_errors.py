"""Every exception and warning that vkops raises."""

import sys
import warnings

import numpy as np


class VkopsError(Exception):
    """The base of all vkops errors."""

    _op: str | None = None  # set by the outermost op that the error passes through
    _origin: str | None = None  # the op that it is about, if a later one raises it

    def __str__(self) -> str:
        message, op = super().__str__(), self._origin or self._op
        return f"{op}: {message}" if op else message

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({str(self)!r})"
            if self._origin or self._op
            else super().__repr__()
        )


class ShapeError(VkopsError, ValueError):
    """Shapes or axes do not fit the op."""


class QuantError(VkopsError, ValueError):
    """A quantization is invalid, missing or does not fit the op."""


class LimitError(VkopsError, ValueError):
    """A size is past a limit of vkops or of the device."""


class ModelError(VkopsError, ValueError):
    """A model file is corrupt or needs something that vkops lacks."""


class KernelError(VkopsError, ValueError):
    """A kernel of the user's does not compile, or needs what vkops or the device lacks."""


class ArgumentError(VkopsError, ValueError):
    """An argument has a value that the call does not take."""


class DTypeError(VkopsError, TypeError):
    """A dtype, or a mix of dtypes, is not supported."""


class LinAlgError(VkopsError, np.linalg.LinAlgError):
    """A matrix is singular, or otherwise unfit for a decomposition. Also NumPy's own error."""


class DeviceError(VkopsError, RuntimeError):
    """The Vulkan driver failed."""


class NoDeviceError(DeviceError):
    """There is no Vulkan device to run on."""


class DeviceLostError(DeviceError):
    """The device stopped working, and its tensors are gone."""


class OutOfMemoryError(VkopsError, MemoryError):
    """Memory ran out, even after the pool was emptied."""


class AxisError(ShapeError, IndexError):
    """An axis is out of range. Also an IndexError, as in NumPy."""


class IndexRangeError(ArgumentError, IndexError):
    """An index is out of range. Also an IndexError, as in NumPy."""


class PerformanceWarning(UserWarning):
    """The results are right, but a small change to the program would make them much quicker."""

    __module__ = "vkops"


def warn_of_speed(message: str) -> None:
    """At the line of the user's code that is running."""
    level = 1
    while sys._getframe(level - 1).f_globals.get("__name__", "").startswith("vkops."):
        level += 1
    warnings.warn(message, PerformanceWarning, stacklevel=level)


class ComplexError(DTypeError):
    """Real numbers are needed. The nearest op that has a form for complex ones then runs that."""


class NoValuesError(ArgumentError):
    """Values are needed of a tensor that is only being traced. A model then waits for them."""


# Tracebacks and pickles should name these as users do.
for _error in (VkopsError, *VkopsError.__subclasses__(), *DeviceError.__subclasses__()):
    _error.__module__ = "vkops"
