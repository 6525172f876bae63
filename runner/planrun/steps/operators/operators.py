"""`operators`: crosscheck each entry of torch's own table of operators. Each is a test case of the step."""

from __future__ import annotations

import contextlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepEnded, StepFailed
from planrun.plan.fields import TEXT, field, one_or_more, record
from planrun.results import ChildCase, Status
from planrun.steps.command.junit.xfail import XFAIL_KEYS, ExpectedFailures
from planrun.steps.crosscheck.faults import Fault, failure_of, faults_of
from planrun.steps.worker_process import Worker, next_to_end, preview_worker, start_worker
from planrun.text import contents_of, list_names, plural
from planrun.worker.crosscheck.spool import Verdict
from planrun.worker.operators.outcome import Outcome

_MOST_PROCESSES, _MIB_FOR_ONE = 14, 1500  # of the card's memory

SCHEMA = record(
    "Check the operators in torch's own table (OpInfo) against float64 on the CPU, with their gradients.",
    {"only": ["nn.functional.*"], "xfail": ["nn.functional.ctc_loss"]},
    {
        "only": one_or_more("Globs for the operators' names.", ["linalg.*"], TEXT, minItems=1, default=["*"]),
        "samples": field("integer", "How many of an operator's samples run in each type.", 20, minimum=1, default=4),
        "seed": field("integer", "Chooses the samples and their data.", 7, minimum=0, default=0),
        **XFAIL_KEYS,
    },
)


def run(step: StepContext) -> str:
    step.require_python()
    (shared := step.scratch() / "entries").mkdir()
    try:
        _run_workers(step, shared)
    except StepEnded as ending:
        if running := [each["name"] for each in _entries(shared).values() if "outcome" not in each]:
            ending.details = f"It was running {list_names(running)}."
        raise
    entries = sorted(_entries(shared).values(), key=lambda each: str(each["name"]))
    outcomes = {each["name"]: Outcome(*each["outcome"]) for each in entries}
    expected = ExpectedFailures(step.value)
    cases = [
        expected.judged(each["name"], _case(each["name"], outcomes[each["name"]], each["seconds"])) for each in entries
    ]
    failed = [case.name for case in cases if case.status is Status.FAILED]
    faults = faults_of(step, [Verdict(*each) for name in failed for each in outcomes[name].wrong])
    step.cases += (_with_its_faults(case, outcomes[case.name], faults) for case in cases)
    for pattern in expected.unmatched():
        step.log(f"[planrun: no operator matches the expected failure {pattern}]")
    if red := [case for case in cases if case.status.is_red]:
        which = f"{len(red)} of {plural(len(cases), 'operator')} went red: {list_names([case.name for case in red])}"
        raise failure_of(faults, which) if faults else StepFailed(f"{red[0].name}: {red[0].message}; {which}")
    counts = Counter(case.status for case in cases)
    if not counts[Status.PASSED]:
        raise StepFailed(f"no operator passed; {cases[0].name}: {cases[0].message}")
    step.metrics["compared_calls"] = sum(each.compared for each in outcomes.values())
    return ", ".join(f"{count} {status}" for status, count in counts.most_common())


def _run_workers(step: StepContext, shared: Path) -> None:
    """Run the workers, each again for as long as an entry ends it."""
    settings = {name: step.value[name] for name in ("only", "samples", "seed")} | {"shared": str(shared)}
    room = [gpu.memory_mib // _MIB_FOR_ONE for gpu in step.gpus if gpu.memory_mib]
    with contextlib.ExitStack() as stack:

        def start(number: int) -> Worker:
            return stack.enter_context(start_worker(step, "operators.table", settings, subfolder=f"worker-{number}"))

        running = {number: start(number) for number in range(max(1, min(step.cores, _MOST_PROCESSES, *room)))}
        while running:
            number = next_to_end(step, running)
            if not _finish(step, running.pop(number), shared):
                running[number] = start(number)


def _finish(step: StepContext, worker: Worker, shared: Path) -> bool:
    """Wait for a worker. Return False if an entry has ended it."""
    try:
        worker.finish()
    except StepFailed as failure:
        own = {path: each for path, each in _entries(shared).items() if each["worker"] == str(worker.folder)}
        last = [
            (path, each) for path, each in own.items() if Outcome(*each.get("outcome", [0, (), "", "", True])).is_fatal
        ]
        if not last or step.seconds_left <= 0:
            raise
        [(path, entry)] = last
        words = failure.message.replace("the worker", "it").partition(" before it had a result")[0]
        ended = {"outcome": Outcome(failure=words), "seconds": 0, **entry, "worker": ""}
        path.write_text(json.dumps(ended), encoding="utf-8")
        return False
    return True


def _entries(shared: Path) -> dict[Path, Mapping[str, Any]]:
    entries = {}
    for path in shared.iterdir():
        with contextlib.suppress(ValueError):  # another worker is writing it
            entries[path] = json.loads(contents_of(path))
    return entries


def _case(name: str, outcome: Outcome, seconds: float) -> ChildCase:
    wrong = [f"{each.operator}: {each.message} ({each.title})" for each in map(Verdict._make, outcome.wrong)]
    if problems := [*wrong, *filter(None, [outcome.failure])]:
        return ChildCase(name, Status.FAILED, "; ".join(problems), duration=seconds)
    if not outcome.compared:
        why = outcome.unchecked or "nothing of it can be compared: it is a view, a random draw, or for other types"
        return ChildCase(name, Status.SKIPPED, why, duration=seconds)
    unchecked = f"; not all could be compared: {outcome.unchecked}" * bool(outcome.unchecked)
    return ChildCase(name, Status.PASSED, f"right in {plural(outcome.compared, 'call')}{unchecked}", duration=seconds)


def _with_its_faults(case: ChildCase, outcome: Outcome, faults: list[Fault]) -> ChildCase:
    own = [each for each in faults if each.operator in (Verdict(*wrong).operator for wrong in outcome.wrong)]
    details = "\n\n".join(f"{each.line}\n{each.details}\n\n{each.script}" for each in own)
    return ChildCase(case.name, case.status, case.message, details, case.duration)


def preview(step: StepView) -> Iterator[str]:
    yield preview_worker(step, "operators.table")


KIND = StepKind("operators", SCHEMA, run, preview=preview, outputs=(), read_only=True, uses_gpu=True)
