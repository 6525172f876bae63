"""Trying one version: running the plan with it, and judging how that went."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from planrun.analysis.bisect.journal import Journal
from planrun.analysis.bisect.pinning import Pin
from planrun.analysis.bisect.runs import TrialRunner
from planrun.analysis.bisect.search import Rating
from planrun.analysis.bisect.sources import Sources
from planrun.analysis.bisect.symptoms import CaseStatus, Symptom, last_words, ran_well, stand_ins, symptoms_of
from planrun.errors import PlanrunError, UsageError
from planrun.packages.installed import installed_in
from planrun.packages.nightlies import night_of
from planrun.report.json_file import read_report
from planrun.results import Report
from planrun.text import shortened

_REASON_CHARS = 300


class NoAnswer(PlanrunError):
    """The search cannot go on, though the command line was right."""


class Trial(NamedTuple):
    """A version's rating, with the run that decided it."""

    version: str
    rating: Rating
    reason: str
    report: Report
    page: str  # the report's file, as shown


@dataclass
class Trials:
    """Judges versions. The first that fails is the bad end, and says which failure is sought."""

    package: str
    extras: Collection[str]
    repeat: int
    runner: TrialRunner
    journal: Journal
    sources: Sources
    done: dict[str, Trial] = field(default_factory=dict)
    _sought: set[Symptom] = field(default_factory=set)
    _bad_end: Report | None = None
    # What the good end ran, for each symptom that is sought.
    _proofs: dict[Symptom, set[CaseStatus]] = field(default_factory=dict)

    def judge(self, version: str, note: str) -> Trial:
        """Try a version: it is bad at the first failure of the kind sought, and good if every run passes."""
        say, began = self.runner.console.say, time.monotonic()
        say(f"trial {len(self.done) + 1}: {self.package} {version} ({note})")
        trial = None
        for number in range(1, self.repeat + 1):
            name = version if number == 1 else f"{version}-{number}"
            report, obstacle = self._run(version, name)
            rating, reason = (Rating.SKIPPED, obstacle) if obstacle else self._rating(report)
            if trial is None or rating is not Rating.GOOD:
                if reason and self.repeat > 1 and not obstacle:
                    reason = f"at run {number} of {self.repeat}, {reason}"
                trial = Trial(version, rating, reason, report, f"{self.runner.folder.shown}{name}/report.html")
            if obstacle or rating is Rating.BAD:
                break
        assert trial is not None
        self.runner.forget_downloads(self._own_packages(trial))
        say(f"  {trial.rating.value}  ({time.monotonic() - began:.1f} s)  {trial.reason}".rstrip())
        self.done[version] = trial
        return trial

    def unexplained_by(self, trial: Trial) -> str:
        """Name what fails at the bad end, and not yet in this trial."""
        return _names(self._sought - symptoms_of(trial.report))

    def _run(self, version: str, name: str) -> tuple[Report, str]:
        """Return a run's report, and why it says nothing of the version, if so. Such a run is not kept for a resume."""
        folder = self.runner.folder
        if name in self.journal.runs:
            with contextlib.suppress(UsageError):
                return read_report(folder.path / name), ""
            self.journal.runs.remove(name)
            self.journal.save(folder)
        steps = [step for step, offer in self.journal.offers.items() if version in offer.versions]
        pin = Pin(self.package, version, steps, self.extras)
        before = self.sources.snapshot()
        try:
            report = self.runner.run(name, pin)
        finally:
            self.journal.note_writes(before, self.sources.snapshot())
            self.journal.save(folder)
        if refusal := next((step for step in report.red_steps if step.id in pin.refused_by), None):
            return report, f"does not install: {refusal.id}: {refusal.message}"
        if not pin.venvs:
            raise NoAnswer(
                f"the run did not get to install {self.package}: {first_failure(report)}\n"
                f"see {folder.shown}{name}/report.html"
            )
        if other := _replacement(pin):
            return report, f"was replaced: the run ended with {other} in its place"
        self.journal.runs.append(name)
        self.journal.save(folder)
        return report, ""

    def _rating(self, report: Report) -> tuple[Rating, str]:
        if report.ok:
            left_out = self._left_out(report)
            return (Rating.SKIPPED, f"did not run {_names(left_out)}") if left_out else (Rating.GOOD, "")
        symptoms = symptoms_of(report)
        if not symptoms:
            return Rating.SKIPPED, report.problem
        if not self._sought:
            self._sought, self._bad_end = symptoms, report
        if shared := symptoms & self._sought:
            return Rating.BAD, first_failure(report, {symptom.step for symptom in shared})
        return Rating.SKIPPED, f"fails in another way: {first_failure(report)}"

    def _left_out(self, report: Report) -> Collection[Symptom]:
        """Return what a green run had to run, and did not. The good end says what that is: a test may be newer."""
        passed = ran_well(report)
        if self._bad_end and not self._proofs:
            proofs = {symptom: stand_ins(symptom, self._bad_end, report) & passed for symptom in self._sought}
            self._proofs = {symptom: tests for symptom, tests in proofs.items() if tests}
            return () if self._proofs else self._sought
        return [symptom for symptom, tests in self._proofs.items() if tests.isdisjoint(passed)]

    def _own_packages(self, trial: Trial) -> set[str]:
        """Name the package, and those that came with it: of the same night, or other than in the last trial."""
        night, last = night_of(trial.version), [trial, *self.done.values()][-1].report.versions
        names = (
            name
            for name, version in trial.report.versions.items()
            if (night and night_of(version) == night) or last.get(name, version) != version
        )
        packages = (name.removeprefix("package.") for name in names if name.startswith("package."))
        return {self.package, *(name.partition(" ")[0] for name in packages)}  # with several venvs, a step's id follows


def first_failure(report: Report, among: Collection[str] = ()) -> str:
    """Tell of a run's first red step in one line."""
    for step in report.red_steps:
        if not among or step.id in among:
            words = last_words(step) if step.bare_exit else ""
            return shortened(": ".join(filter(None, [step.id, step.message, words])), _REASON_CHARS)
    return "its `pip` step was skipped"


def _names(symptoms: Collection[Symptom]) -> str:
    return shortened(", ".join(sorted({f"{each.step} {each.case}".strip() for each in symptoms})), _REASON_CHARS)


def _replacement(pin: Pin) -> str:
    """Return what stands in the pinned version's place after a run, or return "" if it is still there."""
    for venv in pin.venvs:
        packages = installed_in(venv)
        if not packages:
            continue  # teardown has removed the venv
        if pin.name not in packages:
            return "nothing"
        version = packages[pin.name].version
        with contextlib.suppress(InvalidVersion):
            if Version(version) == Version(pin.version):
                continue
        return version
    return ""
