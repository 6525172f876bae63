"""Taking one step from what it inherits to its result."""

from __future__ import annotations

import contextlib
import math
import os
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from planrun.engine.artifacts import keep_artifacts
from planrun.engine.context import StepContext
from planrun.engine.inheritance import Inherited
from planrun.engine.kinds import StepKind, kind_of
from planrun.engine.runtime import Attempt, Runtime
from planrun.engine.secrets import hide_vars
from planrun.engine.views import StepViewBuilder
from planrun.engine.xfail import ExpectedFailure
from planrun.errors import (
    PlanError,
    PlanrunError,
    PlanWarning,
    StepEnded,
    StepError,
    StepFailed,
    StepNotApplicable,
    StepSkipped,
    kind_broke,
)
from planrun.host.files import file_name_for, remove_tree
from planrun.host.output import StepLog
from planrun.host.process.base import describe_exit
from planrun.plan.model import EACH_ALONE, EACH_IF_SEVERAL, EACH_SHARED, ON_EACH_GPU, Plan, Step
from planrun.plan.references import NotYetKnown, Unresolvable
from planrun.plan.resolver import Resolver, resolve_settings, resolve_text, skip_if_left_out, unmet_requirement
from planrun.plan.scope import Scope
from planrun.results import HIGHER, LOWER, Gpu, Hint, Status, StepResult
from planrun.text import plural, shortened

_DEFAULT_TIMEOUT_SECONDS = 30 * 60.0
_LABELS = ("name", "hint")
_RED_OUTPUT_BYTES, _OTHER_OUTPUT_BYTES = 8000, 2000
_LONGEST_MESSAGE, _LONGEST_DETAILS = 1000, 20_000
_RESERVED_BYTES = 32 << 10  # of the scratch disk, for each teardown step


class Assignment(NamedTuple):
    """A step that is to start now, with what the scheduler gives it."""

    step: Step
    inherited: Inherited
    held: Sequence[Gpu]
    cores: int
    stopped: str  # why no more steps are to start, if so
    run_facts: Mapping[str, str]  # `run.status` and its kin, in teardown


class EndedStep(NamedTuple):
    result: StepResult
    versions: Mapping[str, str]
    warnings: Sequence[PlanWarning]
    evidence: str  # the text to diagnose; empty unless the step failed
    context: StepContext | None  # of the last attempt, if there was one


class _Blocked(StepEnded):
    def __init__(self, cause: str) -> None:
        super().__init__(f"it needs {cause}, which did not pass")
        self.cause = cause  # the id of the step that did not pass


class _NotStarted(StepSkipped):
    """The run stopped early."""


class Executor:
    """Decides whether a step runs, resolves its settings, and runs it. Any thread may call it."""

    def __init__(self, plan: Plan, runtime: Runtime) -> None:
        self._plan = plan
        self._runtime = runtime
        self._views = StepViewBuilder(runtime)
        self._runs: dict[str, tuple[Status, Mapping[str, str]]] = {}  # with their outputs unredacted
        self._measured: dict[str, StepResult] = {}  # of the steps that have metrics
        self._reserves = {step.id: self._reserve(at) for at, step in enumerate(plan.steps) if step.phase == "teardown"}

    def execute(self, assignment: Assignment) -> StepRun:
        step, kind = assignment.step, kind_of(assignment.step)
        run = StepRun(step, kind, self._runtime, time.monotonic())
        resolver = Resolver(partial(self._fact, assignment))
        settings = None
        if reserve := self._reserves.get(step.id):
            with contextlib.suppress(OSError):
                remove_tree(reserve)
        try:
            settings = self._admit(assignment, kind, resolver)
            view = partial(self._views.fields, step, kind, settings, assignment.inherited, assignment.held)
            needed = [self._measured[need] for need in step.needs if need in self._measured]
            run.attempt(settings, view, assignment, needed)
        except PlanError as error:
            first, *others = error.problems
            run.end(StepError(str(first), details=str(error) if others else ""))
        except StepEnded as ending:
            run.end(ending)
        except Exception as error:
            run.end(StepError(f"planrun broke: {type(error).__name__}: {error}", details=traceback.format_exc()))
        if settings is None:
            run.label(step.settings or {key: resolve_text(step, key, resolver) for key in _LABELS})
        self._runs[step.id] = run.result.status, dict(run.result.outputs)
        if run.result.metrics:
            self._measured[step.id] = run.result
        return run

    def _reserve(self, order: int) -> Path:
        """Set room aside for a teardown step's script, since a check may fill the disk that teardown is to clear."""
        folder = self._views.steps_dir / ".reserved" / str(order)
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True)
            (folder / "room").write_bytes(os.urandom(_RESERVED_BYTES))  # zeros could be compressed away
        return folder

    def _admit(self, assignment: Assignment, kind: StepKind, resolver: Resolver) -> Mapping[str, Any]:
        """Return the step's settings, or raise the reason why it is not to run."""
        step, inherited = assignment.step, assignment.inherited
        self._runtime.redactor.add_variables(inherited.env)
        hide_vars(self._runtime.redactor, step.scope.outwards(), resolver)
        if inherited.blocked_by or inherited.xfailed or assignment.stopped:
            self._refuse(assignment)
        if step.guards:
            skip_if_left_out(step, resolver)
            if reason := unmet_requirement(step, resolver):
                raise StepFailed(f"a requirement is not met: {reason}")
        machine = self._runtime.machine
        runs_once = step.gpus == EACH_IF_SEVERAL or (step.gpus in (EACH_ALONE, EACH_SHARED) and machine.emulated)
        if step.gpus and not assignment.held and not runs_once:
            if step.gpus == "each" and machine.emulated:
                raise StepSkipped(f"it runs on each GPU, and the {machine.backend} backend has none")
            wanted = step.gpus if isinstance(step.gpus, int) else 1
            raise StepFailed(f"it needs {plural(wanted, 'GPU')}, but {len(machine.gpus)} can be used")
        settings = step.settings or resolve_settings(step, kind, resolver, self._runtime.machine.os)
        assert settings is not None
        return settings

    def _refuse(self, assignment: Assignment) -> None:
        # A step that this machine would leave out anyway is skipped, not blocked.
        with contextlib.suppress(NotYetKnown, PlanError):
            skip_if_left_out(assignment.step, Resolver(self._views.machine_fact))
        if assignment.inherited.blocked_by:
            raise _Blocked(assignment.inherited.blocked_by)
        if assignment.inherited.xfailed:
            raise StepSkipped(f"it needs {assignment.inherited.xfailed}, which failed as expected")
        raise _NotStarted(f"not started: {assignment.stopped}")

    def _fact(self, assignment: Assignment, reference: str, scope: Scope) -> str:
        if reference in assignment.run_facts:
            return assignment.run_facts[reference]
        if not reference.startswith("steps."):
            return self._views.fact(reference, scope, assignment.inherited, assignment.step.card)
        producer, name = self._plan.find_output(reference, scope)
        if producer.gpus in ON_EACH_GPU and assignment.step.card is not None and producer.id not in self._runs:
            producer = producer.on_card(assignment.step.card, self._runtime.machine.gpus[assignment.step.card].index)
        if producer.id not in self._runs:
            raise StepSkipped(f"it uses an output of {producer.id}, which is not part of this run")
        status, outputs = self._runs[producer.id]
        if name in outputs:
            return outputs[name]
        if status.is_red or status is Status.BLOCKED:
            raise _Blocked(producer.id)  # only teardown gets this far
        fate = "was skipped" if status is Status.SKIPPED else status
        raise Unresolvable(f"{reference} has no value: {producer.id} {fate}")


class StepRun:
    """One step's attempts. `result` has its status once `attempt` or `end` returns; `close` completes it."""

    def __init__(self, step: Step, kind: StepKind, runtime: Runtime, began: float) -> None:
        self.context: StepContext | None = None  # of the last attempt
        self.last: Attempt | None = None
        self.result = StepResult(
            step.id,
            Status.PASSED,
            kind=kind.name,
            phase=step.phase,
            prepares=kind.prepares,
            file=step.position.file,
            line=step.position.line,
            started=round(began - runtime.began, 4),
        )
        self.warnings: list[PlanWarning] = []
        self._versions: dict[str, str] = {}
        self._position = step.position
        self._kind = kind
        self._runtime = runtime
        self._began = began
        self._settings: Mapping[str, Any] = {}
        self._remedy = ""
        self._observed: str | None = None
        self._log = StepLog(self._open_log, runtime.redactor)

    def label(self, texts: Mapping[str, Any]) -> None:
        """Set `name` and `hint` for a step that never began. Not `xfail`, since nothing ran to be excused."""
        self._settings = {key: texts[key] for key in _LABELS if key in texts}

    def attempt(
        self,
        settings: Mapping[str, Any],
        fields: Callable[[int], dict[str, Any]],
        assignment: Assignment,
        needed: Sequence[StepResult],
    ) -> None:
        self._settings = settings
        self.result.gpus = [gpu.label for gpu in assignment.held]
        failures: list[str] = []
        while True:
            self.result.attempts = len(failures) + 1
            number, timeout = self.result.attempts, settings.get("timeout", _DEFAULT_TIMEOUT_SECONDS)
            view, installed_at = fields(number), assignment.inherited.installed_at
            deadline = time.monotonic() + timeout
            self.last = Attempt(self._runtime, self._log, number, timeout, deadline, installed_at)
            self.context = StepContext(**view, _attempt=self.last, cores=assignment.cores, needed=needed)
            try:
                self.result.message = self._run_kind(self.context)
            except StepFailed as failure:
                if len(failures) == settings.get("retries", 0) or self._runtime.interrupts.is_set():
                    raise
                self.last.until_end.close()
                _headline_exception(failure, self.last)
                failures.append(f"attempt {self.result.attempts}: {failure.message}")
                self._log.write_note(f"[planrun: {failures[-1]}; trying again]")
                self._log.new_attempt()
                continue
            self.result.details = "\n".join(failures)
            if expected := ExpectedFailure.of(settings):
                self.result.status = Status.XPASSED
                self.result.message = f"passed, but was expected to fail: {expected.reason}"
            return

    def end(self, ending: StepEnded) -> None:
        result = self.result
        if self.last and isinstance(ending, StepFailed):
            _headline_exception(ending, self.last)
        result.message, result.details = str(ending.message), str(ending.details or "")
        self._remedy = str(ending.remedy or "")
        result.not_started, result.folded = isinstance(ending, _NotStarted), isinstance(ending, StepNotApplicable)
        if isinstance(ending, StepFailed):
            result.bare_exit, self._observed = ending.bare_exit, ending.observed
        if isinstance(ending, StepSkipped):
            result.status = Status.SKIPPED
        elif isinstance(ending, _Blocked):
            result.status, result.blocked_by = Status.BLOCKED, ending.cause
        elif not isinstance(ending, StepFailed):
            result.status = Status.ERROR
        else:
            result.status = Status.XFAILED if ending.is_expected else Status.FAILED
            if self.last and not ending.is_expected and (expected := ExpectedFailure.of(self._settings)):
                if objection := expected.objection(ending, self.last, has_cases=bool(result.cases)):
                    result.details = f"{objection}\n{result.details}"
                else:
                    result.status, result.message = Status.XFAILED, f"{expected.reason} ({ending.message})"

    def close(self) -> EndedStep:
        result, context = self.result, self.context
        result.name = self._settings.get("name", "")
        if context and self.last:
            if result.status is Status.XFAILED:  # or JUnit would be red in a run that is not
                result.cases = [replace(c, status=Status.XFAILED) if c.status.is_red else c for c in result.cases]
            self._keep_artifacts(context)
            self.last.until_end.close()
            self.warnings += (PlanWarning(self._position, str(message)) for message in self.last.warnings)
        if self._runtime.strict and self.warnings and not result.status.is_red:
            self.end(StepError(f"--strict, and there is a warning: {self.warnings[0].message}"))
        if context:
            self._close_log()
        result.duration = round(time.monotonic() - self._began, 4)
        result.output = self._log.end(_RED_OUTPUT_BYTES if result.status.is_red else _OTHER_OUTPUT_BYTES)
        self._make_presentable()
        if result.status.is_red:
            result.hints += self._own_hints()
        failed = result.status in (Status.FAILED, Status.ERROR)
        return EndedStep(result, self._versions, self.warnings, self._evidence() if failed else "", context)

    def _run_kind(self, context: StepContext) -> str:
        if "cwd" in self._settings and not os.path.isdir(context.cwd):
            raise StepError(f"the working folder {context.cwd} does not exist")
        # An output is read from what the step prints, so a secret one is known only afterwards.
        prints_secret = any(map(self._runtime.redactor.may_hide, context.options.get("outputs", ())))
        try:
            with self._log.withholding() if prints_secret else contextlib.nullcontext():
                try:
                    message = str(self._kind.run(context) or "")
                finally:
                    not_numbers = self._collect(context)
            if not_numbers:
                name = not_numbers[0]
                raise StepError(f"its metric {name} is {context.metrics[name]!r}, which is not a finite number")
            new = self._hold_to_the_baseline(context)
            return f"{message} (not in the baseline: {', '.join(new)})".strip() if new else message
        except StepEnded:
            raise
        except PlanrunError as error:
            raise StepError(str(error)) from None
        except OSError as error:
            raise StepError(f"{error.strerror}: {error.filename}" if error.filename else str(error)) from None
        except BaseException as error:  # no signal reaches this thread, so even a KeyboardInterrupt is the kind's
            raise StepError(kind_broke(self._kind.name, error), details=traceback.format_exc()) from None

    def _hold_to_the_baseline(self, context: StepContext) -> list[str]:
        """Return the metrics that are too new for the baseline."""
        baseline = self._runtime.baseline
        if not baseline or (self.last and self.last.service):
            return []
        return baseline.judge(context.shown_id, self.result.metrics, context.better)

    def _collect(self, context: StepContext) -> list[str]:
        """Take what the kind reported, as values that every report can hold. Return the metrics that are no numbers."""
        result = self.result
        numbers = {name: value for name, value in context.metrics.items() if _is_number(value)}
        result.metrics = {str(name): value if type(value) is int else float(value) for name, value in numbers.items()}
        result.better = {str(name): way for name in numbers if (way := context.better.get(name)) in (HIGHER, LOWER)}
        result.outputs = {str(name): str(value) for name, value in context.outputs.items()}
        self._runtime.redactor.add_variables(result.outputs)
        result.command = str(context.command)
        result.cases = [replace(case, status=Status(case.status)) for case in context.cases]
        self._versions = {str(name): str(value) for name, value in context.versions.items()}
        return [name for name in context.metrics if name not in numbers]

    def _open_log(self) -> Any:
        name = file_name_for(self._runtime.redactor.identifier(self.result.id))
        return self._runtime.new_file(f"logs/{name}.log")

    def _keep_artifacts(self, context: StepContext) -> None:
        try:
            if self.result.status is not Status.SKIPPED and "artifacts" in self._settings:
                patterns = self._settings["artifacts"]
                self.result.artifacts, remarks = keep_artifacts(context, patterns, self._runtime.redactor)
                for remark in remarks:
                    self._remark(remark)
        except (OSError, StepEnded) as error:
            self._add_trouble(f"cannot keep its artifacts: {error}")

    def _close_log(self) -> None:
        result = self.result
        if result.status.is_red:
            self._log.write_note(f"[planrun: {result.status}: {result.message}]")
        self._log.close(keep=result.status.is_red or result.flaky)
        result.log = self._log.name
        if self._log.error:
            self._add_trouble(f"cannot write its log: {self._log.error.strerror}")

    def _add_trouble(self, trouble: str) -> None:
        if self.result.status.is_red:
            self._remark(trouble)
        else:
            self.end(StepError(trouble))

    def _remark(self, text: str) -> None:
        """Add to what the step says, where it is read: a green step shows its message alone."""
        if self.result.status.is_red:
            self.result.details = f"{self.result.details}\n{text}".strip()
        else:
            self.result.message = f"{self.result.message}; {text}".removeprefix("; ")

    def _make_presentable(self) -> None:
        """Redact first and shorten after, so that no cut leaves half a secret."""
        result, redact, identifier = self.result, self._runtime.redactor.text, self._runtime.redactor.identifier
        first, _, rest = redact(result.message).strip().partition("\n")
        result.message = shortened(first, _LONGEST_MESSAGE)
        result.details = shortened(f"{rest}\n{redact(result.details)}".strip("\n"), _LONGEST_DETAILS)
        result.command = shortened(redact(result.command), _LONGEST_DETAILS)
        result.id, result.blocked_by = identifier(result.id), identifier(result.blocked_by)
        result.name = redact(result.name)
        result.output = redact(result.output)  # once more, for a secret that colour codes had split
        for name, value in result.outputs.items():
            result.outputs[name] = shortened(redact(value), _LONGEST_MESSAGE)
        result.cases = [
            replace(
                case,
                name=identifier(case.name),
                message=shortened(redact(case.message), _LONGEST_MESSAGE),
                details=shortened(redact(case.details), _LONGEST_DETAILS),
            )
            for case in result.cases
        ]

    def _own_hints(self) -> list[Hint]:
        remedies = {"plan": self._settings.get("hint"), "step": self._remedy}
        redact = self._runtime.redactor.text
        return [Hint(author, cause="", remedy=redact(remedy)) for author, remedy in remedies.items() if remedy]

    def _evidence(self) -> str:
        result, redact = self.result, self._runtime.redactor.text
        reported = [result.message, result.details] if self._observed is None else [redact(self._observed)]
        failed_cases = (case.details for case in result.cases[:1000] if case.status.is_red)
        return "\n".join([*reported, redact(self._log.evidence()), *failed_cases])


def _headline_exception(failure: StepFailed, attempt: Attempt) -> None:
    """Put a Python exception's own line in the place of a message that tells only of the exit code."""
    if attempt.exit_code != 1 or describe_exit(1) not in str(failure.message):
        return
    if line := attempt.last_words.fatal_exception() if failure.exception is None else failure.exception:
        failure.message, failure.details = line, f"{failure.message}\n{failure.details or ''}"
        failure.bare_exit = False


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
