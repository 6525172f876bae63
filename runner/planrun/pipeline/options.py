"""The options of a run."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from planrun.backends import BACKENDS
from planrun.errors import UsageError
from planrun.text import suggest

BACKEND_CHOICES = ("auto", *BACKENDS)
DEFAULT_NOISE_PERCENT = 10.0


def check_noise(percent: float) -> None:
    if not 0 <= percent < math.inf:
        raise UsageError(f"--noise takes a percentage of 0 or more, not {percent:g}")


@dataclass(frozen=True)
class RunOptions:
    backend: str = "auto"
    vars: Mapping[str, str] = field(default_factory=dict)
    patterns: Sequence[str] = ()
    tags: Sequence[str] = ()
    jobs: int | None = None
    out: Path | None = None
    use_python: str | None = None
    reuse: bool = False
    fail_fast: bool = False
    rerun_failed: bool = False
    install_only: bool = False
    shard: tuple[int, int] | None = None
    strict: bool = False
    baseline: Path | None = None
    noise: float | None = None  # the percentage by which a metric may be worse than in the baseline
    refusal: str = ""  # what was wrong with the command line; the run then only writes its red reports

    @property
    def is_partial(self) -> bool:
        return bool(self.patterns or self.tags or self.shard or self.rerun_failed or self.install_only)

    def check(self) -> None:
        if self.refusal:
            raise UsageError(self.refusal)
        if self.backend not in BACKEND_CHOICES:
            raise UsageError(f"--backend: there is no '{self.backend}'{suggest(self.backend, BACKEND_CHOICES)}")
        if self.use_python == "":  # as from an unset variable; a venv of planrun's own would be tested instead
            raise UsageError("--use-python is empty; name an interpreter, or leave the option out")
        if self.jobs is not None and self.jobs < 1:
            raise UsageError(f"-j takes a number from 1, not {self.jobs}")
        if self.noise is not None and self.baseline is None:
            raise UsageError("--noise says how far a metric may be from the baseline, so it needs --baseline")
        check_noise(self.noise or 0)
        if self.shard and not 1 <= self.shard[0] <= self.shard[1]:
            raise UsageError(f"--shard I/N takes an I from 1 to N, not {self.shard[0]}/{self.shard[1]}")

    def to_arguments(self) -> list[str]:
        """Return the flags that make these options, all but --out."""
        valued = [
            ("--backend", None if self.backend == "auto" else self.backend),
            *(("--var", f"{name}={value}") for name, value in self.vars.items()),
            *(("-k", pattern) for pattern in self.patterns),
            *(("--tag", tag) for tag in self.tags),
            ("-j", str(self.jobs) if self.jobs else None),
            ("--use-python", self.use_python),
            ("--baseline", str(self.baseline) if self.baseline else None),
            ("--noise", None if self.noise is None else f"{self.noise:g}"),
            ("--shard", f"{self.shard[0]}/{self.shard[1]}" if self.shard else None),
        ]
        switches = {
            "--reuse": self.reuse,
            "--fail-fast": self.fail_fast,
            "--rerun-failed": self.rerun_failed,
            "--install-only": self.install_only,
            "--strict": self.strict,
        }
        words = []
        for flag, value in valued:
            if value is not None:
                words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
        return words + [flag for flag, is_on in switches.items() if is_on]
