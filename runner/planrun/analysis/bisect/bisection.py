"""A search, from its options to its answer. Start at `bisect`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from planrun.analysis.bisect.journal import Journal, digest_of, sources_of
from planrun.analysis.bisect.pinning import Offer, VersionQuery
from planrun.analysis.bisect.runs import SearchConsole, TrialRunner
from planrun.analysis.bisect.search import Rating, narrow
from planrun.analysis.bisect.span import End, Span, read_end, span_between
from planrun.analysis.bisect.trials import NoAnswer, Trial, Trials, first_failure
from planrun.analysis.compare import compare, render
from planrun.errors import UsageError
from planrun.host.files import file_name_for
from planrun.host.interrupts import Interrupts
from planrun.pipeline.options import RunOptions
from planrun.pipeline.output_folder import OutputFolder
from planrun.pipeline.stages import load_for_run
from planrun.pipeline.workspace import claim_workspace
from planrun.plan.model import Plan
from planrun.results import Report
from planrun.text import plural, shown_path, suggest

_LISTING = "listing"  # the folder of the run that lists the versions


@dataclass(frozen=True)
class Bisection:
    """What the command line asks for, besides the options of a run."""

    plan: str
    package: str  # canonical
    extras: Collection[str]
    good: str
    bad: str | None
    repeat: int


def bisect(search: Bisection, options: RunOptions, console: SearchConsole) -> None:
    """Run the search, and print the answer. Raise NoAnswer if an end is not what it was said to be."""
    [plan] = load_for_run([search.plan], options).values()
    if not isinstance(plan, Plan):
        raise plan
    name = f"{file_name_for(plan.name)}-bisect"  # the plan's own reports and venv stay as they are
    out = options.out or Path("test-results", name)
    good, bad = read_end("--good", search.good, search.package, out), read_end("--bad", search.bad, search.package, out)
    if options.baseline and options.baseline.resolve().is_relative_to(out.resolve()):
        raise UsageError("--baseline is in the folder that this search clears; give another --out")
    interrupts = Interrupts()
    with OutputFolder(out, console.say) as folder, claim_workspace(name) as workspace, interrupts.listening():
        runner = TrialRunner(search.plan, options, folder, workspace, console, interrupts)
        earlier, sources = Journal.read(folder), sources_of(plan, options)
        files = sources.snapshot()
        query, listing = _list_versions(search.package, runner)
        asked = {**vars(search), "plan": plan.name, "good": good, "bad": bad, "installs": query.asked}
        journal = Journal(digest_of(plan, options, listing, asked), query.offers, files=files)
        edited = earlier.edited(files) if earlier else []
        if earlier and earlier.digest == journal.digest and not edited and query.found_versions:
            journal = earlier
        try:
            span = _choose_span(search.package, good, bad, journal.offers, folder)
        except UsageError:
            if not earlier:  # which would lose its downloads
                runner.clean_up()
            raise
        if journal is earlier:
            console.say(f"resuming the search in {folder.shown}, after {plural(len(journal.runs), 'run')}")
        else:
            if earlier:
                what = shown_path(Path(edited[0])) if edited else "the plan, the options or the machine"
                console.say(f"starting over: {what} changed since the unfinished search")
            journal.save(folder)
            folder.clear(folder.is_a_runs_folder)
            folder.discard([_LISTING])
        trials = Trials(search.package, search.extras, search.repeat, runner, journal, sources)
        answer = _narrow(span, trials)
        has_gaps = any(trial.rating is Rating.SKIPPED for trial in trials.done.values())
        if has_gaps and not _list_versions(search.package, runner)[0].found_versions:
            raise NoAnswer("the index no longer answers; once it does, the same command resumes the search")
        Journal.discard(folder)  # the next search asks anew
        runner.clean_up()
    if isinstance(answer, NoAnswer):
        raise answer
    console.say("\n".join(_conclusion(search.package, *answer)))
    if others := trials.unexplained_by(answer[-1]):
        console.say(f"\nThis does not explain how the bad end fails {others}. Search for that with -k.")


def _list_versions(package: str, runner: TrialRunner) -> tuple[VersionQuery, Report]:
    """Ask the steps that name the package. If none does, install the plan's packages to see which one brings it."""
    runner.console.say(f"listing the versions of {package}")
    query = VersionQuery(package, installs=False)
    report = runner.run(_LISTING, query)
    if not query.offers and query.asked:
        runner.console.say(f"no `pip` step names {package}; installing, to see which one brings it")
    if not query.offers:
        query = VersionQuery(package, installs=True)
        report = runner.run(_LISTING, query)
    if query.offers:
        return query, report
    if any(step.phase != "teardown" for step in report.red_steps):
        page = f"{runner.folder.shown}{_LISTING}/report.html"
        raise NoAnswer(f"the plan fails before it installs {package}: {first_failure(report)}\nsee {page}")
    runner.clean_up()
    installed = {name.removeprefix("package.") for name in report.versions if name.startswith("package.")}
    raise UsageError(f"no `pip` step of {report.plan} installs {package}{suggest(package, installed - {package})}")


def _choose_span(package: str, good: End, bad: End, offers: Mapping[str, Offer], folder: OutputFolder) -> Span:
    """Return the versions of the first step whose sources have both ends."""
    faults = []
    for step, offer in offers.items():
        try:
            return span_between(good, bad, offer)
        except UsageError as fault:
            faults.append(f"{fault}\n  (the step {step} takes {package} from {' '.join(offer.sources) or 'nowhere'})")
    if not all(offer.versions for offer in offers.values()):
        faults.append(f"pip's own words are in {folder.shown}{_LISTING}/logs/")
    raise UsageError("\n".join(faults))


def _narrow(span: Span, trials: Trials) -> tuple[Trial, list[Trial], Trial] | NoAnswer:
    """Return the last good version, the skipped ones after it and the first bad one, or what is wrong with an end."""
    versions = span.versions
    count = plural(len(versions) - len(span.good) + 1, "version")
    trials.runner.console.say(f"searching {count} of {trials.package}, from {span.good[0]} to {span.bad[0]}")
    ends = {}
    for expected, candidates in ((Rating.BAD, span.bad), (Rating.GOOD, span.good)):
        for version in candidates:
            trial = trials.judge(version, f"the {expected.value} end")
            if trial.rating is not Rating.SKIPPED:
                break
        if trial.rating is not expected:
            return NoAnswer(_wrong_end(trials.package, expected, trial))
        ends[expected] = versions.index(trial.version)

    def judge(place: int, still_open: int) -> Rating:
        if versions[place] in trials.done:  # it stood in for the good end
            return trials.done[versions[place]].rating
        note = f"{plural(still_open, 'version')} left, about {plural(still_open.bit_length(), 'trial')}"
        return trials.judge(versions[place], note).rating

    good, bad = narrow(ends[Rating.GOOD], ends[Rating.BAD], judge)
    last_good, *skipped, first_bad = (trials.done[version] for version in versions[good : bad + 1])
    return last_good, skipped, first_bad


def _wrong_end(package: str, expected: Rating, trial: Trial) -> str:
    faults = {
        Rating.GOOD: "passes; if the failure comes and goes, raise --repeat",
        Rating.BAD: "fails as the bad end does; give an older one, or choose other checks with -k",
        Rating.SKIPPED: f"cannot be judged: {trial.reason}",
    }
    return f"the {expected.value} end, {package} {trial.version}, {faults[trial.rating]}\nsee {trial.page}"


def _conclusion(package: str, good: Trial, skipped: list[Trial], bad: Trial) -> Iterator[str]:
    yield ""
    if skipped:
        yield f"cannot narrow further: the first bad {package} is in the range {skipped[0].version} to {bad.version}"
        yield from (f"  {trial.version}: {trial.reason}" for trial in skipped)
        yield f"  {bad.version}: bad"
    else:
        yield f"first bad: {package} {bad.version}"
    yield f"last good: {package} {good.version}"
    # The order of the trials, and what each found in the cache, are no difference between the versions.
    comparison = compare(replace(good.report, started=""), replace(bad.report, started=""))
    comparison.durations.clear()
    yield f"\nFrom {good.version} (A) to {bad.version} (B):\n{render(comparison)}\n"
    yield f"good report: {good.page}"
    yield f"bad report:  {bad.page}"
