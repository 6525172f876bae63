"""What a run found, as plain data. `report.json` is `Report.to_json()`."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum
from typing import Any

FORMAT = 1
NO_GPU_NOTICE = "no GPU was tested"
HIGHER, LOWER = "higher", "lower"  # which way a metric is better
_CARD_IN_ID = re.compile(r"\[gpu=(\d+)\]$|,gpu=(\d+)(?=\]$)")


class Status(str, Enum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    BLOCKED = "blocked"
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    XPASSED = "xpassed"

    def __str__(self) -> str:
        return self.value

    @property
    def is_red(self) -> bool:
        return self in (Status.FAILED, Status.ERROR, Status.XPASSED)


class ExitCode(IntEnum):
    GOOD = 0
    FAILED = 1
    USAGE = 2
    NOTHING_PASSED = 5
    INTERRUPTED = 130


@dataclass(frozen=True, slots=True)
class Gpu:
    index: int  # its place among the GPUs that the inherited masks leave visible
    name: str
    arch: str  # gfx1151, sm_90, pvc; empty if unknown
    memory_mib: int = 0  # free when the run began; 0 if unknown
    integrated: bool = False
    uuid: str = ""

    @property
    def label(self) -> str:
        """The card as `StepResult.gpus` lists it."""
        return f"GPU {self.index}: {self.name}"


@dataclass(frozen=True, slots=True)
class Hint:
    """Why a step failed and what to do. `id` is a catalogue entry's, or "plan" or "step" for their own advice."""

    id: str
    cause: str
    remedy: str
    evidence: str = ""  # the line of output that matched
    source: str = ""  # the public report that it comes from


@dataclass(frozen=True, slots=True)
class ChildCase:
    """One test case out of a child's JUnit report."""

    name: str
    status: Status
    message: str = ""
    details: str = ""
    duration: float = 0.0


@dataclass(slots=True)
class StepResult:
    id: str
    status: Status
    message: str = ""  # one line
    name: str = ""  # the plan's `name`, if it gave one
    kind: str = ""
    phase: str = "checks"  # setup, checks or teardown
    prepares: bool = False  # it only prepares, so its pass does not count as a passed check
    file: str = ""
    line: int = 0
    started: float = 0.0  # seconds after the run began
    duration: float = 0.0
    attempts: int = 1  # a pass with more than one is flaky
    details: str = ""  # the evidence behind `message`
    command: str = ""  # the last command that it ran
    output: str = ""  # the end of what it printed
    log: str = ""  # relative to the output folder; empty if it passed in silence
    blocked_by: str = ""
    repeat: str = ""  # a command that runs just this step again; red steps only
    hints: list[Hint] = field(default_factory=list)
    gpus: list[str] = field(default_factory=list)  # the cards that it held
    outputs: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, int | float] = field(default_factory=dict)
    artifacts: list[str] = field(default_factory=list)  # relative to the output folder
    cases: list[ChildCase] = field(default_factory=list)
    not_started: bool = False  # it was skipped because the run stopped early
    bare_exit: bool = False  # its message says little more than the exit code
    better: dict[str, str] = field(default_factory=dict)  # "higher" or "lower", for the metrics where that is known
    folded: bool = False  # it was skipped as a branch that does not apply here, so the counts leave it out

    @property
    def flaky(self) -> bool:
        return self.status is Status.PASSED and self.attempts > 1

    @property
    def is_passed_check(self) -> bool:
        return self.status is Status.PASSED and self.phase == "checks" and not self.prepares

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file else ""

    def card_among(self, gpus: Sequence[Gpu]) -> tuple[str, Gpu] | None:
        """Return ("copy", GPU 1) for the result of "copy[gpu=1]", and None for a step that is not run for each card."""
        shared_id, card = split_card(self.id)
        gpu = next((gpu for gpu in gpus if gpu.index == card), None)
        return (shared_id, gpu) if gpu and len(self.gpus) == 1 else None

    def to_json(self) -> dict[str, Any]:
        """Return the step as report.json has it: without the optional fields that are empty."""
        data = {name: value for name, value in _plain(self).items() if value or name in _ALWAYS_WRITTEN}
        return data | {"flaky": True} if self.flaky else data


_ALWAYS_WRITTEN = frozenset({"id", "status", "message", "hints", "duration"})


@dataclass(slots=True)
class Host:
    name: str
    os: str
    platform: str = ""
    backend: str = ""  # empty if the run ended before one was chosen
    gpus: list[Gpu] = field(default_factory=list)
    emulated: bool = False  # the backend is no real GPU


@dataclass(frozen=True, slots=True)
class Figures:
    """What one step measured in an earlier run, as a baseline has it."""

    plan: str
    host: str
    gpus: list[str]  # the models
    step: str
    metrics: dict[str, int | float]
    better: dict[str, str]


@dataclass(slots=True)
class Report:
    """One run of one plan on one host."""

    plan: str
    host: Host
    plan_file: str = ""
    started: str = ""  # ISO 8601, UTC
    duration: float = 0.0
    complete: bool = False  # false while the run goes on, and for good if it was killed
    exit_code: int = ExitCode.FAILED
    problem: str = ""  # why the run is red where no step says so: a bad plan, an interrupt, no check passed
    partial: str = ""  # what narrowed the run, if it was not the whole plan
    shard: tuple[int, int] | None = None  # (I, N)
    shard_digest: str = ""  # equal in shards that split the same list of checks
    # Keys: planrun, python, os, driver.NAME, tool.NAME, package.NAME, torch.NAME.
    versions: dict[str, str] = field(default_factory=dict)
    steps: list[StepResult] = field(default_factory=list)
    filters: str = ""  # `partial` without the shard: what is still left out once all the shards are merged
    install_only: bool = False
    settled: list[str] = field(default_factory=list)  # checks left out, which --rerun-failed need not run
    warnings: list[str] = field(default_factory=list)  # each as "FILE:LINE: warning: ..."
    baseline: list[Figures] = field(default_factory=list)  # so that a run which replaces its baseline does not lose it

    @property
    def ok(self) -> bool:
        return self.complete and self.exit_code == ExitCode.GOOD

    @property
    def shown_steps(self) -> list[StepResult]:
        """The steps that are counted and listed: all but the folded ones."""
        return [step for step in self.steps if not step.folded]

    @property
    def red_steps(self) -> list[StepResult]:
        return [step for step in self.steps if step.status.is_red]

    @property
    def notices(self) -> list[str]:
        """The limits and warnings that every report shows beside its verdict."""
        return [*self.limits, *self.warnings]

    @property
    def limits(self) -> list[str]:
        """The notices that say what the run did not cover."""
        limits = [NO_GPU_NOTICE] if self.host.backend and not self.host.gpus else []
        if len(self.host.gpus) > 1 and 0 < self.gpus_tested < len(self.host.gpus):
            limits.append(f"only {self.gpus_tested} of {len(self.host.gpus)} GPUs tested")
        return [*limits, f"partial run ({self.partial})"] if self.partial else limits

    @property
    def gpus_tested(self) -> int:
        """The number of cards on which a check ran. A check that held no card ran on the first."""
        first = [gpu.label for gpu in self.host.gpus[:1]]
        checks = (step for step in self.steps if step.phase == "checks" and not step.prepares)
        ran = (step for step in checks if step.status not in (Status.SKIPPED, Status.BLOCKED))
        return len({card for step in ran for card in step.gpus or first})

    def counts(self) -> dict[Status, int]:
        counts = Counter(step.status for step in self.shown_steps)
        return {status: counts[status] for status in Status if counts[status]}

    def heading(self) -> dict[str, Any]:
        """Return all that report.json has besides the steps."""
        data = _plain(replace(self, steps=[]))
        del data["steps"]
        return {"format": FORMAT, **data, "shard": self.shard and list(self.shard), "notices": self.notices}

    def to_json(self) -> dict[str, Any]:
        return self.heading() | {"steps": [step.to_json() for step in self.steps]}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Report:
        """Read a report, and ignore unknown keys. A missing or mistyped key raises msgspec.ValidationError."""
        import msgspec  # slow to import, and loading a plan needs none of it

        report = msgspec.convert(data, cls)
        if "emulated" not in data["host"]:
            _fill_in_from_wording(report)
        return report


def split_card(step_id: str) -> tuple[str, int | None]:
    """Return ("copy", 1) for "copy[gpu=1]", and ("copy", None) for "copy"."""
    found = _CARD_IN_ID.search(step_id)
    return _CARD_IN_ID.sub("", step_id), int(found[1] or found[2]) if found else None


def percent_worse(value: float, reference: float, better: str) -> float:
    """Return how much worse a metric is than the reference, in percent. The result is negative if it is better."""
    loss = reference - value if better == HIGHER else value - reference
    if not reference:
        return math.copysign(math.inf, loss) if loss else 0.0
    return 100 * loss / abs(reference)


def _fill_in_from_wording(report: Report) -> None:
    """Set the fields that the first reports of format 1 lack. Their wording can no longer change."""
    report.host.emulated = report.host.backend == "cpu"
    report.install_only = report.partial == "--install-only"
    report.filters = re.sub(r"(?:, )?shard \d+/\d+", "", report.partial).strip(", ")
    for step in report.steps:
        step.not_started = step.message.startswith("not started")
        step.bare_exit = step.message.startswith("exited with code")


def _plain(record: StepResult | Report) -> dict[str, Any]:
    import msgspec

    data: dict[str, Any] = msgspec.to_builtins(record, enc_hook=str)  # the hook is for subclasses of str
    return data
