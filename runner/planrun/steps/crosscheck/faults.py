"""Turns wrong calls into faults: each is repeated in a fresh process, shrunk, and tried with its workarounds."""

from __future__ import annotations

import contextlib
import json
import re
import shutil
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from planrun.diagnosis.switches import Switch
from planrun.engine.context import StepContext
from planrun.errors import StepEnded, StepFailed
from planrun.plan.parse import Loader
from planrun.steps.checks.reproducer import reproducer
from planrun.steps.checks.workarounds import try_switches
from planrun.steps.worker_process import Worker, start_worker
from planrun.text import contents_of, list_names, shown_path
from planrun.worker.crosscheck.spool import Stack, Verdict

_AT_ONCE, _MOST_REPEATED = 4, 12  # with more faults than that, the machine is broken, and not one operator


class Fault(NamedTuple):
    operator: str
    line: str
    details: str
    script: str = ""


def faults_of(step: StepContext, verdicts: Sequence[Verdict]) -> list[Fault]:
    """Return a fault for each operator of these wrong verdicts, in the order in which they went wrong."""
    firsts: dict[str, Verdict] = {}
    for each in sorted(verdicts, key=lambda each: each.when):
        firsts.setdefault(each.operator, each)
    faults = {name: _worded(step, each, {"repeated": "not tried"}) for name, each in firsts.items()}
    listed = list(firsts.values())[: 0 if step.is_interrupted else _MOST_REPEATED]
    # What has been found must outlast a time-out or an interrupt.
    with step.aside(), contextlib.suppress(StepEnded):
        for some in (listed[start : start + _AT_ONCE] for start in range(0, len(listed), _AT_ONCE)):
            with contextlib.ExitStack() as stack:
                workers = [stack.enter_context(_repeating(step, each, each.operator)) for each in some]
                for verdict, worker in zip(some, workers, strict=True):
                    faults[verdict.operator] = _examined(step, verdict, worker)
    return list(faults.values())


def failure_of(faults: Sequence[Fault], *remarks: str) -> StepFailed:
    """Lead with the first fault, since the later ones may come of it."""
    first, *others = faults
    also = [f"also wrong: {list_names([each.operator for each in others])}"] * bool(others)
    details = "\n\n".join([first.details, *(f"{each.line}\n{each.details}" for each in others)])
    return StepFailed("; ".join([first.line, *also, *remarks]), details=details, observed=first.line)


def _repeating(
    step: StepContext, verdict: Verdict, folder: str, env: Mapping[str, str] = {}, **more: Any
) -> contextlib.AbstractContextManager[Worker]:
    python, variables = Stack(*verdict.stack)
    settings, variables = {"record": verdict.record, **more}, {**variables, **env, "PLANRUN_CROSSCHECK": ""}
    return start_worker(step, "crosscheck.confirm", settings, env=variables, python=python, subfolder=f"fault-{folder}")


def _examined(step: StepContext, verdict: Verdict, worker: Worker) -> Fault:
    """Word what a fresh process has made of a call. It notes each smaller case at once, since the next may crash it."""
    ending = "it was right each time in a fresh process: it may be rare, or need the program's memory or earlier calls"
    try:
        worker.finish()
    except StepEnded as error:
        step.end_if_due()
        ending = f"that could not be done: {error.message}"
    if not (noted := json.loads(contents_of(worker.folder / "noted.json") or "{}")):
        return _worded(step, verdict, {"repeated": ending})
    script = reproducer(noted["check"], "", noted["device"], noted)
    smallest = f"{noted['title']}; {_save(step, verdict.operator, script, noted['tensors'])}"
    if noted["calls"] > 1:
        parts = {"repeated": "it comes and goes, so no workaround can be proved", "case": smallest}
        return _worded(step, verdict, parts, script)

    def is_right_with(switch: Switch) -> bool:
        settings = {"trial": noted["trial"], "switch": switch.code}
        with _repeating(step, verdict, f"{verdict.operator}-switch", switch.env, **settings) as trying:
            return bool(trying.finish()["data"]["works"])

    advice: list[str] = []
    tried = list(try_switches(step, _row_of(verdict.operator)["workarounds"], is_right_with, advice))
    tried += [f"it is right with {' or with '.join(noted['changes'])}"] if noted.get("changes") else []
    remedy = " ".join(["; ".join(tried or ["no workaround was found"]) + ".", *advice])
    return _worded(step, verdict, {"smallest": smallest, "tried": remedy}, script)


def _worded(step: StepContext, verdict: Verdict, parts: Mapping[str, str], script: str = "") -> Fault:
    library = _row_of(verdict.operator)["library"].get(step.backend, "torch's own kernel")
    lines = [f"{label + ':':<10}{text}" for label, text in {"at": verdict.place, "library": library, **parts}.items()]
    line = f"{verdict.operator}: {verdict.message} ({verdict.title})"
    return Fault(verdict.operator, line, "\n".join([*lines, verdict.details]), script)


def _save(step: StepContext, name: str, script: str, tensors: str) -> str:
    """Write a reproducer, and the real tensors that it may need. Return the words that say so."""
    file, saved = step.new_output_file(f"artifacts/{name}.py")
    with file:
        file.write(f"{step.redact(script)}\n".encode())
    if not tensors:
        return f"{shown_path(step.out_dir / saved)} needs only torch"
    file, beside = step.new_output_file(f"{saved.removesuffix('.py')}.pt")
    with file, open(tensors, "rb") as source:
        shutil.copyfileobj(source, file)
    return (
        f"{shown_path(step.out_dir / saved)} needs only torch and {Path(beside).name}, "
        "which holds real tensors of the program, since made-up ones did not fail"
    )


def _row_of(operator: str) -> dict[str, Any]:
    return next(row for row in _table() if re.search(row["operators"], operator))


@cache
def _table() -> list[dict[str, Any]]:
    return list(yaml.load(Path(__file__).with_name("libraries.yaml").read_bytes(), Loader))
