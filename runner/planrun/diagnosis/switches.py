"""The switches: what can be turned off to get round a fault, and what it implies if that helps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml

from planrun.plan.parse import Loader


class Switch(NamedTuple):
    """A row of switches.yaml, which explains the fields."""

    turns_off: str
    implies: str
    cost: str
    backends: Sequence[str] = ()
    env: Mapping[str, str] = {}
    code: str = ""

    def applies(self, backend: str) -> bool:
        return not self.backends or backend in self.backends

    @property
    def shown(self) -> str:
        """What a user sets: "`DISABLE_ADDMM_CUDA_LT=1` and `torch.backends.cudnn.enabled = False`"."""
        parts = [" ".join(f"{name}={value}" for name, value in self.env.items()), "; ".join(self.code.splitlines())]
        return " and ".join(f"`{part}`" for part in parts if part)


@cache
def switches() -> dict[str, Switch]:
    table = yaml.load(Path(__file__).with_suffix(".yaml").read_bytes(), Loader)
    return {name: Switch(**keys) for name, keys in table.items()}
