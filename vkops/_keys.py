"""Keys under which to cache what depends on Python values."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from vkops._arguments import is_array
from vkops._dtypes import COMPLEX_DTYPES, DTYPES
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._storage import Layout

# Types whose values equal only values that mean the same. 1 == 1.0 == True and 0.0 == -0.0,
# so floats and bools are not among them.
OWN_KEYS = frozenset(
    {type(None), str, int, type, Layout, Quant, Spec, *map(type, (*DTYPES, *COMPLEX_DTYPES))}
)


def value_key(value: Any) -> Hashable:
    """A key that tells Python values apart by type and bits."""
    kind: Any = type(value)
    if kind in OWN_KEYS:
        return value  # type: ignore[no-any-return]
    if kind is tuple or kind is list:
        plain = OWN_KEYS.issuperset(map(type, value))
        return kind, tuple(value if plain else map(value_key, value))
    if kind is float:
        return kind, value.hex()
    if kind is complex:
        return kind, value.real.hex(), value.imag.hex()
    if kind is slice:
        return kind, value_key(value.start), value_key(value.stop), value_key(value.step)
    if kind is bool:
        return kind, value
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return kind, value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple | list):
        return kind, tuple(map(value_key, value))
    if isinstance(value, Hashable) and not is_array(value):
        return kind, value
    return object()  # never found again, so the check sees the value and can refuse it
