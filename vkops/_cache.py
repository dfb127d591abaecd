"""A dictionary with a bound."""

import threading
from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")


class BoundedCache(dict[Key, Item]):
    """Forgets its oldest entries when full. A look-up is a plain dict's, with no bookkeeping."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity, self.dropped = capacity, 0
        self._extra_weights: dict[Key, int] = {}  # beyond the 1 that each entry counts for
        self._extra, self._lock = 0, threading.RLock()

    def remember(self, key: Key, item: Item, weight: int = 1) -> Item:
        with self._lock:
            while self and len(self) + self._extra + weight > self.capacity:
                del self[oldest := next(iter(self))]
                extra = self._extra_weights.pop(oldest, 0)
                self._extra, self.dropped = self._extra - extra, self.dropped + 1 + extra
            self[key] = item
            if weight > 1:
                self._extra += weight - 1 - self._extra_weights.get(key, 0)
                self._extra_weights[key] = weight - 1
        return item

    def renew(self, key: Key) -> Item | None:
        """Like `get`, but the entry becomes the newest."""
        with self._lock:
            if key in self:
                self[key] = self.pop(key)
            return self.get(key)

    def drop(self, is_stale: Callable[[Item], bool]) -> None:
        with self._lock:
            for key in [key for key, item in list(self.items()) if is_stale(item)]:
                self.pop(key, None)
                self._extra -= self._extra_weights.pop(key, 0)

    def clear(self) -> None:
        with self._lock:
            super().clear()
            self._extra_weights, self._extra = {}, 0
