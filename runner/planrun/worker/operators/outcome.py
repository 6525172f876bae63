"""How one entry of the table has ended. The runner reads it too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple


class Outcome(NamedTuple):
    compared: int = 0  # calls that were right
    wrong: Sequence[Any] = ()  # a Verdict for each of torch's operators that went wrong under it
    failure: str = ""  # it is missing, or has raised or crashed
    unchecked: str = ""  # why some of it was not compared
    is_fatal: bool = False  # its process could not go on
