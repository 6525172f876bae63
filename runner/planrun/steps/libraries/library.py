"""`library`: search a library's operators for wrong values. Each operator is a test case of the step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepError, StepFailed, StepSkipped
from planrun.results import ChildCase, Status
from planrun.steps.checks.function import with_its_file
from planrun.steps.libraries.faults import Fault, Faults
from planrun.steps.libraries.schema import SCHEMA, check, operators_of
from planrun.steps.libraries.workers import Report, run_tasks
from planrun.steps.worker_process import memory_settings, preview_worker
from planrun.text import list_names, plural
from planrun.worker.libraries.journal import FAILURES, INVALID, LEFT_OUT, NO_MEMORY, REFUSED, RIGHT, Entry
from planrun.worker.search.operators import Operator
from planrun.worker.search.shapes import MOST_FOR_A_REFERENCE

_MOST_REFUSED = 2  # for each case that an operator gets right; with more it has not passed


def run(step: StepContext) -> str:
    step.require_python()
    settings, source = _worker_settings(step)
    operators = [Operator(*each) for each in enumerate(settings["operators"])]
    if settings["effort"] > 1:
        step.extend_timeout(step.seconds_left * (settings["effort"] - 1))
    shares = [{**settings, "process": number} for number in range(settings["processes"])]
    reports = run_tasks(step, "search", shares, "search")
    by_name = _by_name(operators, reports)
    ran = [each for entries in by_name.values() for each in entries if each.outcome.status in (RIGHT, *FAILURES)]
    huge = sum(bool(each.case.huge) for each in ran)
    step.metrics.update(cases=len(ran), huge_cases=huge)
    faults = Faults(step, settings, operators, source).among([each for each in ran if each.outcome.status != RIGHT])
    # A known fault is not accepted if it ended its operator's search, since it may then hide another.
    cut_short = {operators[number].name for _, data in reports for number in data["cut_short"]}
    accepted = [
        each for each in faults if each.link and settings["accept"] == "known" and each.operator not in cut_short
    ]
    for name, entries in by_name.items():
        step.cases += _test_cases(name, entries, [each for each in faults if each.operator == name], accepted)
    broken = [case for case in step.cases if case.status is Status.ERROR]
    if faults and (faults != accepted or not broken):
        raise _failure(faults, accepted)
    if broken:
        raise StepError(f"{broken[0].name}: {broken[0].message}")
    skipped = [case for case in step.cases if case.status is Status.SKIPPED]
    if not (right := sum(case.status is Status.PASSED for case in step.cases)):
        raise StepSkipped(skipped[0].message)
    cases = f"{len(ran):,} cases, {huge} huge" if huge else f"{len(ran):,} cases"
    skips = f"; skipped: {list_names([case.name for case in skipped], limit=8)}" if skipped else ""
    return f"{settings['name']}: {plural(right, 'operator')} right in {cases}{skips}"


def _worker_settings(step: StepContext) -> tuple[dict[str, Any], str]:
    """Return them, and the text of the step's `file`."""
    settings, source = with_its_file(step)
    settings.update(memory_settings(step), operators=operators_of(step.value))
    card = step.gpus[0].index if step.gpus else 0
    (lock := step.work_dir / f"memory-{card}.lock").touch()
    settings.update(cache=str(step.work_dir / "compiled"), memory_lock=str(lock))
    return settings, source


def _by_name(operators: Sequence[Operator], reports: Sequence[Report]) -> dict[str, list[Entry]]:
    """Sort the entries by operator. A case that lacked the memory was tried again, and a small one must then fit."""
    by_name: dict[str, list[Entry]] = {each.name: [] for each in operators}
    for journal, _ in reports:
        for case, outcome, seconds in (each for key, each in journal.items() if f"{key} again" not in journal):
            operator = operators[case.operator]
            is_small = operator.cost(case.sizes, case.choices) <= MOST_FOR_A_REFERENCE
            status = INVALID if outcome.status == NO_MEMORY and is_small else outcome.status
            by_name[operator.name].append(Entry(case, outcome._replace(status=status), seconds))
    return by_name


def _test_cases(
    name: str, entries: Sequence[Entry], faults: Sequence[Fault], accepted: Sequence[Fault]
) -> Iterator[ChildCase]:
    """Yield an operator's verdict, and a skip for each kind of case that it has refused."""
    counts, seconds = Counter(each.outcome.status for each in entries), sum(each.seconds for each in entries)
    refused = [each for each in entries if each.outcome.status in (REFUSED, NO_MEMORY)]
    for fault in faults:
        status = Status.XFAILED if fault in accepted else Status.FAILED
        yield ChildCase(name, status, fault.line, f"{fault.details}\n\n{fault.script}", seconds)
    unjudged = [INVALID, *[LEFT_OUT] * (counts[LEFT_OUT] > len(entries) / 2)]
    if example := next((each for each in entries if each.outcome.status in unjudged), None):
        message = f"it cannot be judged: with {example.case.title()}, {example.outcome.message}"
        yield ChildCase(name, Status.ERROR, message, duration=seconds)
    elif not faults and len(refused) > _MOST_REFUSED * counts[RIGHT]:
        most = f", as in {len(refused)} of {len(entries)} cases" if counts[RIGHT] else ""
        yield ChildCase(name, Status.SKIPPED, refused[0].outcome.message + most, duration=seconds)
        return
    elif not faults:
        yield ChildCase(name, Status.PASSED, f"right in {plural(counts[RIGHT], 'case')}", duration=seconds)
    for limit in sorted({each.case.huge for each in refused}):
        first, *others = (each for each in refused if each.case.huge == limit)
        which = f"past 2**{limit.bit_length() - 1}" if limit else "in some cases"
        more = f", and {len(others)} more" if others else ""
        yield ChildCase(f"{name} {which}", Status.SKIPPED, f"{first.outcome.message} ({first.case.title()}{more})")


def _failure(faults: Sequence[Fault], accepted: Sequence[Fault]) -> StepFailed:
    """Lead with a fault that is new, and that a fresh process has shown too."""
    first, *others = sorted(faults, key=lambda each: (each in accepted, not each.is_confirmed, bool(each.link)))
    also = f"; also wrong: {list_names([each.operator for each in others])}" if others else ""
    observed = "\n\n".join([first.details, *(f"{each.line}\n{each.details}" for each in others)])
    details = f"{observed}\n\n{first.script}"
    failure = StepFailed(first.line + also, details=details, observed=f"{first.line}\n{observed}")
    failure.is_expected = first in accepted
    return failure


def preview(step: StepView) -> Iterator[str]:
    for each in step.value["operators"]:
        yield f"# search `{' '.join(each['call'].split())}`"
    yield preview_worker(step, "libraries.search")


KIND = StepKind(
    "library",
    SCHEMA,
    run,
    check=check,
    preview=preview,
    outputs=(),
    read_only=True,
    uses_gpu=True,
    compiles_with=("compiles",),
)
