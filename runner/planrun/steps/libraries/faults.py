"""Turns failing cases into faults: each is confirmed in a fresh process, shrunk, and tried with its workarounds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from planrun.backends import BACKENDS
from planrun.diagnosis.switches import Switch
from planrun.engine.context import StepContext
from planrun.errors import StepError
from planrun.host.files import file_name_for
from planrun.plan.parse import Loader
from planrun.steps.checks.reproducer import reproducer
from planrun.steps.checks.workarounds import try_switches
from planrun.steps.libraries.workers import Report, run_tasks
from planrun.text import plural, shown_path
from planrun.worker.libraries.journal import FAILURES, Entry
from planrun.worker.search.cases import Case
from planrun.worker.search.operators import Operator, OperatorCase

_AT_ONCE = 3
_TF32 = 'torch.set_float32_matmul_precision("high")\ntorch.backends.cudnn.allow_tf32 = True'


class Fault(NamedTuple):
    operator: str
    link: str  # of its report upstream, if it is known
    line: str
    details: str
    script: str
    is_confirmed: bool


class Faults:
    """The faults of one step. `settings` are those of its workers, and `source` is the text of its `file`."""

    def __init__(
        self, step: StepContext, settings: Mapping[str, Any], operators: Sequence[Operator], source: str
    ) -> None:
        self._step, self._settings, self._operators, self._source = step, settings, operators, source
        self._started = 0

    def among(self, failures: Sequence[Entry]) -> list[Fault]:
        """Return a fault for each operator, and apart from that one for each known fault, which must hide no other."""
        groups: dict[tuple[str, str], list[Entry]] = {}
        for each in failures:
            groups.setdefault((self._operators[each.case.operator].name, self._link(each)), []).append(each)
        listed, faults = list(groups.items()), []
        for some in (listed[start : start + _AT_ONCE] for start in range(0, len(listed), _AT_ONCE)):
            firsts = [min(entries, key=self._cost) for _, entries in some]
            shares = [{**self._settings, "case": each.case} for each in firsts]
            reports = run_tasks(self._step, "confirm", shares, self._folder())
            for ((name, link), entries), first, report in zip(some, firsts, reports, strict=True):
                faults.append(self._examine(name, link, first, len(entries), report))
        return faults

    def _cost(self, entry: Entry) -> int:
        return self._operator(entry.case).cost(entry.case.sizes, entry.case.choices)

    def _link(self, failure: Entry) -> str:
        """Return the report of a failure, if each of its wrong results is known."""
        messages = [failure.outcome.message, *failure.outcome.noted.get("others", ())]
        links = [self._link_of(failure.case, message) for message in messages]
        return links[0] if all(links) else ""

    def _link_of(self, case: OperatorCase, message: str) -> str:
        name = self._operator(case).name
        facts = {"backend": self._step.backend, "arch": self._step.gpu_arch, "library": self._settings["name"]}
        facts |= {"message": message, "case": case.title(), "dtype": case.dtype, **case.sizes, **case.choices}
        for known in (each for each in (*self._settings["known"], *_shipped()) if each["operator"] == name):
            try:
                if eval(known["where"].strip(), dict(facts)):
                    return str(known["link"])
            except NameError:  # it is about another operator of this name
                continue
            except Exception as error:
                raise StepError(f"the `where` of {known['link']} raised {type(error).__name__}: {error}") from None
        return ""

    def _examine(self, name: str, link: str, first: Entry, count: int, report: Report) -> Fault:
        """Word a fault of `count` failing cases, from what a fresh process made of the first."""
        tries = [each.outcome.status for key, each in report.entries.items() if key.startswith("try ")]
        smallest, advice, again = first, list[str](), sum(status in FAILURES for status in tries)
        if again == len(tries):
            # Shrinking may have crossed between a known fault and another.
            found = [report.entries[key] for key in report.data["smaller"]]
            smallest = next((each for each in reversed(found) if self._link(each) == link), first)
            where = f"smallest case: {smallest.case.title()}"
            # What a switch falls back to can take hours on a huge case.
            remarks = [] if smallest.case.huge else list(self._try_switches(smallest.case, advice))
            if smallest is found[-1] and (changes := report.data["workarounds"]):
                remarks.append(f"it is right with {' or with '.join(changes)}")
        else:
            where = f"case: {first.case.title()}"
            remarks = [f"it comes and goes, and failed {again} of {len(tries)} times in a fresh process"]
            advice += ["An earlier case in its process may have caused it."] * (not again)
        remarks = [*(remarks or ["no workaround was found"]), *[f"known: {link}"] * bool(link)]
        script = self._script(smallest)
        details = [
            smallest.outcome.details,
            f"It failed {plural(count, 'case')} of the search, such as: {first.case.title()}",
            *advice,
            f"{self._save(name, script)} needs only torch.",
        ]
        line = "; ".join([f"{name} ({self._settings['name']}): {smallest.outcome.message}", where, *remarks])
        return Fault(name, link, line, "\n".join(filter(None, details)), script, is_confirmed=again > 0)

    def _try_switches(self, case: OperatorCase, advice: list[str]) -> Iterator[str]:
        """Say how each switch does on a case, up to the first that works."""

        def is_right_with(switch: Switch) -> bool:
            settings = {**self._settings, "case": case, "switch": {"env": switch.env, "code": switch.code}}
            [report] = run_tasks(self._step, "confirm", [settings], self._folder(), env=switch.env)
            return bool(report.data["works"])

        return try_switches(self._step, self._operator(case).keys["workarounds"], is_right_with, advice)

    def _script(self, failure: Entry) -> str:
        case, operator = failure.case, self._operator(failure.case)
        small = operator.reduced(case.sizes, case.choices)
        check = {"call": operator.keys["call"], "reference": operator.keys.get("equals")}
        code = "\n".join([self._settings.get("code", ""), _TF32 * operator.keys["tf32"]])
        check |= {"code": code, "args": operator.specs(case, small)}
        noted = {**failure.outcome.noted, "case": Case(case.seed, small, case.gradient), "calls": case.calls}
        return reproducer(check, self._source, BACKENDS[self._step.backend].torch_device, noted)

    def _save(self, name: str, script: str) -> str:
        step = self._step
        file, saved = step.new_output_file(
            f"artifacts/{step.lasting_dir.name}/repro_{file_name_for(step.redact(name))}.py"
        )
        with file:
            file.write(f"{step.redact(script)}\n".encode())
        return shown_path(step.out_dir / saved)

    def _operator(self, case: OperatorCase) -> Operator:
        return self._operators[case.operator]

    def _folder(self) -> str:
        self._started += 1
        return f"fault-{self._started}"


@cache
def _shipped() -> list[dict[str, str]]:
    return list(yaml.load(Path(__file__).with_name("known_faults.yaml").read_bytes(), Loader))
