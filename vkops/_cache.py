"""A dictionary with a bound."""

import threading
from typing import TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")


class BoundedCache(dict[Key, Item]):
    """Forgets its oldest entry when full. A look-up is a plain dict's, with no bookkeeping."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity
        self._lock = threading.RLock()

    def remember(self, key: Key, item: Item) -> Item:
        with self._lock:
            if len(self) >= self.capacity:
                del self[next(iter(self))]
            self[key] = item
        return item

    def clear(self) -> None:
        with self._lock:
            super().clear()
