"""How many CPU threads a check computes with.

Checks run side by side, and torch gives each a thread for every core. Those then spin against one another, and a step
of microseconds takes milliseconds. So a check has one thread, except for long work.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch

_ALL = torch.get_num_threads()


def use_one_thread() -> None:
    torch.set_num_threads(1)


@contextlib.contextmanager
def all_threads(*, only_if: bool) -> Iterator[None]:
    before = torch.get_num_threads()
    is_changed = only_if and before != _ALL
    if is_changed:
        torch.set_num_threads(_ALL)
    try:
        yield
    finally:
        if is_changed:
            torch.set_num_threads(before)
