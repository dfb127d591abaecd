"""Exact, fast tensor ops on any Vulkan device."""

import typing as _typing

try:
    from vkops._native import VERSION as _VERSION
except ModuleNotFoundError:
    raise ImportError(
        f"{__path__[0]} is the source of vkops, with no compiled module; start Python in another "
        "folder, or run `pip install --editable .` in the clone"
    ) from None

from vkops import _pickling as _pickling
from vkops import _registry

__version__ = _VERSION
__array_api_version__ = "2025.12"

if _typing.TYPE_CHECKING:
    from vkops._registry import *  # noqa: F403
    from vkops._registry import __array_namespace_info__ as __array_namespace_info__
else:
    __getattr__ = _registry.__getattr__

    # `from vkops import *` loads no submodule, and leaves `bool`, `divmod` and `pow` to Python.
    _NOT_STARRED = {"bool", "divmod", "pow", "fft", "lib", "linalg", "onnx", "random"}
    _NOT_STARRED |= {"testing", "tflite", "typing"}
    __all__ = [name for name in _registry.NAMES if name[0] != "_" and name not in _NOT_STARRED]

    def __dir__() -> list[str]:
        return sorted({*_registry.NAMES, "__version__", "__array_api_version__"})
