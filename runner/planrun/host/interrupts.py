"""Counting Ctrl-C and its relatives, so that a run can end in order."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
_ECHO_SECONDS = 1.5  # nox and tox forward a signal that the terminal has delivered already


class Interrupts:
    """The count of interrupts. The first stops the checks, and the second stops teardown too."""

    def __init__(self) -> None:
        self.count = 0
        self.tolerated = 0
        self._last = -_ECHO_SECONDS
        self._raises = False

    def is_set(self) -> bool:
        return self.count > self.tolerated

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Count the signals instead of dying of them. Only the main thread can."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        # Under nohup a hang-up is not meant for us.
        wanted = [each for each in _SIGNALS if each.name != "SIGHUP" or signal.getsignal(each) != signal.SIG_IGN]
        before = {number: signal.signal(number, self._note) for number in wanted}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler or signal.SIG_DFL)

    @contextmanager
    def raising(self) -> Iterator[None]:
        """Raise KeyboardInterrupt for an interrupt, also an earlier one. This is for work with no teardown."""
        self._raises = True
        try:
            if self.count:
                raise KeyboardInterrupt
            yield
        finally:
            self._raises = False

    def _note(self, number: int, frame: object) -> None:
        if time.monotonic() - self._last >= _ECHO_SECONDS:
            self.count += 1
            self._last = time.monotonic()
            if self._raises:
                self._raises = False
                raise KeyboardInterrupt
