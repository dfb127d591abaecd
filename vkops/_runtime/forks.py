"""Keeps a forked child from inheriting a lock that is held by a thread it does not have.

Only the locks that a child can reach need this. An open device refuses it before taking any.
"""

import threading

from vkops._spec import interning
from vkops._system import around_forks


def _hold_across_forks(lock: "threading.RLock") -> None:
    around_forks(lock.acquire, lock.release)


opening = threading.RLock()  # held while devices are found, and while one is opened
_hold_across_forks(interning)
_hold_across_forks(opening)
