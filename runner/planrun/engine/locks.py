"""The keys that the steps of a run hold against one another."""

from __future__ import annotations

import threading


class Locks:
    """A key that ends in `*` stands for every key that begins with the rest."""

    def __init__(self) -> None:
        self._held: list[str] = []
        self._released = threading.Condition()

    def acquire(self, key: str, slots: int, timeout: float) -> bool:
        """Take the key once fewer than `slots` steps hold it. Return False if that takes longer than `timeout`."""

        def is_free() -> bool:
            return sum(_covers(key, other) or _covers(other, key) for other in self._held) < slots

        with self._released:
            if not self._released.wait_for(is_free, timeout):
                return False
            self._held.append(key)
            return True

    def release(self, key: str) -> None:
        with self._released:
            self._held.remove(key)
            self._released.notify_all()


def _covers(key: str, other: str) -> bool:
    return other.startswith(key[:-1]) if key.endswith("*") else key == other
