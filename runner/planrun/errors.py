"""Every error that planrun raises on purpose."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class PlanrunError(Exception):
    """The root. Its text is fit to show to a user, with no traceback."""


class Position(NamedTuple):
    """A place in a file; lines and columns count from 1."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Problem(NamedTuple):
    position: Position
    message: str

    def __str__(self) -> str:
        return f"{self.position}: {self.message}"


class PlanWarning(Problem):
    """Something that may be a fault of the machine, at the step that saw it. --strict makes it an error."""

    def __str__(self) -> str:
        return f"{self.position.file}:{self.position.line}: warning: {self.message}"


class PlanError(PlanrunError):
    """A plan cannot be used. Holds all that is wrong with it."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))

    @classmethod
    def at(cls, position: Position, message: str) -> PlanError:
        return cls([Problem(position, message)])


class UsageError(PlanrunError):
    """The command line, a file named on it, or the output folder cannot be used."""


class StepEnded(PlanrunError):
    """Ends a step early: `message` is one line, `details` the evidence, `remedy` what to do about it."""

    def __init__(self, message: str, *, details: str = "", remedy: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.details = details
        self.remedy = remedy


class StepFailed(StepEnded):
    """The step ran and was wrong, crashed or timed out."""

    bare_exit = False  # the message tells of nothing but an exit code
    ran = True  # false if a program could not be started, which `xfail` does not excuse
    hung = False  # a process stopped answering before the step's time was up
    is_expected = False  # the plan accepts this very failure, so the step ends as xfailed
    exception: str | None = None  # the Python exception that ended the command, or "" for none, if the kind knows

    def __init__(self, message: str, *, details: str = "", remedy: str = "", observed: str | None = None) -> None:
        """`observed` is the text to diagnose, where the message quotes something that was never printed."""
        super().__init__(message, details=details, remedy=remedy)
        self.observed = observed


class StepError(StepEnded):
    """The step could not be run."""


class StepSkipped(StepEnded):
    """The step cannot run here, for a reason that the user should read. It blocks nothing."""


class StepNotApplicable(StepSkipped):
    """The step is for another backend, system or way of setting up. The reports fold it away."""


def kind_broke(name: str, error: BaseException) -> str:
    """Word an exception that a step kind did not raise on purpose."""
    return f"the step kind '{name}' broke: {type(error).__name__}: {error}"
