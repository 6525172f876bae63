"""A run, stage by stage. Start at `run_plans`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from planrun.engine.baseline import Baseline, figures_of, figures_to_keep
from planrun.engine.kinds import compiles, kind_of
from planrun.engine.machine import Machine
from planrun.engine.runtime import Runtime
from planrun.engine.scheduler import Scheduler, WhyRed
from planrun.engine.views import StepViewBuilder
from planrun.errors import PlanError, PlanrunError, UsageError
from planrun.host import OS_NAME, interpreter
from planrun.host.environment import EnvChange, Environment, inherited_environment
from planrun.host.files import file_name_for, next_file_time
from planrun.host.interrupts import Interrupts
from planrun.host.process import new_launcher, usable_cores
from planrun.host.process.fork_pool import ForkPool
from planrun.host.redaction import Redactor, without_secrets
from planrun.packages.installed import installed_on
from planrun.pipeline.advice import Adviser
from planrun.pipeline.machine import refuse_silent_cpu, survey_machine
from planrun.pipeline.options import DEFAULT_NOISE_PERCENT, RunOptions
from planrun.pipeline.output_folder import OutputFolder
from planrun.pipeline.plans import load_each, locate, summarize, takes_var
from planrun.pipeline.recorder import Recorder
from planrun.pipeline.secrets import redactor_for
from planrun.pipeline.selection import Selection, refuse_idle_filters, select
from planrun.pipeline.workspace import Workspace, claim_workspace
from planrun.pipeline.writer import ReportWriter, Verdict
from planrun.plan.model import Plan
from planrun.report.console import Console
from planrun.report.json_file import read_runs_in
from planrun.results import ExitCode, Report, StepResult
from planrun.text import shown_path

Action = Callable[["LoadedRun"], None]
_MOST_DEFAULT_JOBS = 16
_JUDGED_NOTHING = (
    "--baseline judged nothing: no step of this run has a rate or a time that the baseline has too; "
    "name another baseline, or leave the option out"
)
_WORST_FIRST = (ExitCode.INTERRUPTED, ExitCode.USAGE, ExitCode.FAILED, ExitCode.NOTHING_PASSED, ExitCode.GOOD)
_NOT_BEGUN = Verdict(ExitCode.INTERRUPTED, "the run was interrupted before this plan began")
_NOT_ALL_CAN_RUN = Verdict(ExitCode.USAGE, "not run, since another plan of this run cannot be")


def run_plans(
    plans: Sequence[str], options: RunOptions, console: Console, variation: Variation | None = None
) -> list[Report]:
    """Run the plans one after another, or none if any cannot be loaded, and return their reports."""
    return for_each_plan(_run_plan, plans, options, console, variation)


def for_each_plan(
    action: Action, plans: Sequence[str], options: RunOptions, console: Console, variation: Variation | None = None
) -> list[Report]:
    """Claim the plans' folders, load the plans, and act on each. What ends an action early becomes its verdict."""
    interrupts = variation.interrupts if variation else Interrupts()
    with claim_outputs(plans, options, console) as outputs, interrupts.listening():
        for run in load(outputs, options, interrupts):
            interrupts.tolerated = 0
            try:
                action(replace(run, variation=variation))
            except KeyboardInterrupt:
                run.writer.finish(_NOT_BEGUN)
            except PlanrunError as error:
                run.writer.finish(_refusal(error, run.redactor.text))
    return [output.writer.report for output in outputs.values()]


def _run_plan(run: LoadedRun) -> None:
    machine = survey(run)
    selection = select(run.plan, run.options, machine.gpus, run.previous)
    run.writer.report = describe(run, machine, selection)
    baseline = read_baseline(run)
    results = []
    if not selection.is_empty:
        trial = run.variation
        plan = trial.edit(selection.plan) if trial else selection.plan
        with contextlib.nullcontext(trial.workspace) if trial else claim_workspace(plan.name) as workspace:
            results = schedule(run, machine, plan, workspace, baseline, partial(why_red, run, selection, baseline))
    finish(run, judge(run, selection, results, baseline), baseline)


class Variation(NamedTuple):
    """What makes a run one trial of a longer search, as in `planrun bisect`."""

    workspace: Workspace  # the search's, claimed already
    interrupts: Interrupts  # counted over the whole search
    env: EnvChange
    edit: Callable[[Plan], Plan]  # of the selected steps


class ClaimedOutput(NamedTuple):
    """One plan's output folder, once it is claimed."""

    writer: ReportWriter
    previous: Report | None  # what the folder held before, for --rerun-failed


@dataclass(frozen=True)
class LoadedRun:
    """One plan of a command, ready to run."""

    plan: Plan
    options: RunOptions
    env: Environment
    redactor: Redactor
    writer: ReportWriter
    previous: Report | None
    interrupts: Interrupts
    variation: Variation | None = None


@contextlib.contextmanager
def claim_outputs(plans: Sequence[str], options: RunOptions, console: Console) -> Iterator[dict[str, ClaimedOutput]]:
    """Lock each plan's output folder and turn its reports red, before anything else can go wrong."""
    folders = output_folders(plans, options.out)
    with contextlib.ExitStack() as stack:
        outputs, refusals = {}, []
        # In one order for everybody, or two runs could each wait for the other's folder.
        for written, (name, path) in sorted(folders.items(), key=lambda item: item[1]):
            try:
                folder = stack.enter_context(OutputFolder(path, console.say))
                previous = previous_runs(path, options)
                figures = figures_to_keep(previous, max(DEFAULT_NOISE_PERCENT, options.noise or 0))
                writer = ReportWriter(name, folder, console, figures)
                outputs[written] = ClaimedOutput(writer, next(iter(previous), None))
            except UsageError as refusal:  # the other folders' reports must turn red all the same
                refusals.append(refusal)
        if refusals:
            for output in outputs.values():
                output.writer.finish(_NOT_ALL_CAN_RUN)
            raise UsageError("\n".join(map(str, refusals)))
        yield {written: outputs[written] for written in folders}


def load(outputs: Mapping[str, ClaimedOutput], options: RunOptions, interrupts: Interrupts) -> Iterator[LoadedRun]:
    """Load every plan, and yield each that is to run. The others get their red reports here."""
    try:
        with interrupts.raising():
            loaded = _load_each(list(outputs), options)
    except KeyboardInterrupt:
        for output in outputs.values():
            output.writer.finish(_NOT_BEGUN)
        return
    all_loaded = all(isinstance(plan, Plan) for plan in loaded.values())
    for written, plan in loaded.items():
        writer, previous = outputs[written]
        if not isinstance(plan, Plan):
            writer.finish(_refusal(plan, without_secrets))
        elif not all_loaded:
            writer.finish(_NOT_ALL_CAN_RUN)
        elif interrupts.count:
            writer.finish(_NOT_BEGUN)
        else:
            env = inherited_environment()
            own = replace(options, vars={name: text for name, text in options.vars.items() if takes_var(plan, name)})
            yield LoadedRun(plan, own, env, redactor_for(plan, env), writer, previous, interrupts)


def survey(run: LoadedRun) -> Machine:
    """Choose the backend and the GPUs to test."""
    with run.interrupts.raising():
        machine = survey_machine(run.plan, run.options, run.env)
    refuse_silent_cpu(machine, run.options, run.env)
    return machine


def describe(run: LoadedRun, machine: Machine, selection: Selection) -> Report:
    """Return the report's heading: what runs, and on what."""
    blank = run.writer.report
    return replace(
        blank,
        plan=run.plan.name,
        plan_file=shown_path(run.plan.path),
        host=replace(blank.host, backend=machine.backend, gpus=list(machine.gpus), emulated=machine.emulated),
        partial=run.redactor.text(selection.partial),
        filters=run.redactor.text(selection.filters),
        install_only=run.options.install_only,
        shard=run.options.shard,
        shard_digest=selection.shard_digest,
        settled=[run.redactor.identifier(step_id) for step_id in selection.settled],
        versions={**blank.versions, **{name: run.redactor.text(text) for name, text in machine.versions.items()}},
    )


def schedule(
    run: LoadedRun, machine: Machine, plan: Plan, workspace: Workspace, baseline: Baseline | None, why_red: WhyRed
) -> list[StepResult]:
    """Run the steps, and return their results. Each also goes to the run's writer as soon as it is known."""
    options, writer = run.options, run.writer
    adviser = Adviser(plan, options, writer.report.host, run.redactor, baseline)
    recorder = Recorder(writer, plan, run.redactor, options.patterns)
    with contextlib.closing(new_launcher()) as launcher:
        env, python, overrides = run.env, None, [run.variation.env] if run.variation else []
        if options.use_python:
            with run.interrupts.raising():
                given = interpreter.ask(interpreter.find_python(options.use_python, env), env, launcher)
            writer.add_versions(_versions_in(given), run.redactor)
            python, overrides = given.executable, [*overrides, given.activation()]
        runtime = Runtime(
            machine=machine,
            env=env,
            python=python,
            reuse=options.reuse,
            work_dir=workspace.work_dir,
            lasting_dir=workspace.lasting_dir,
            redactor=run.redactor,
            launcher=launcher,
            fork_servers=ForkPool(launcher, machine.mask_variables),
            interrupts=run.interrupts,
            will_build=any(kind_of(step).builds for step in plan.steps),
            strict=options.strict,
            began=writer.began,
            first_file_time=next_file_time(workspace.work_dir),
            out_dir=writer.folder.path,
            new_file=writer.folder.new_file,
            baseline=baseline,
            overrides=overrides,
        )
        steps = list(filter(StepViewBuilder(runtime).may_apply, plan.steps))
        runtime = replace(runtime, steps=steps, will_compile=any(map(compiles, steps)))
        jobs = options.jobs or max(2, min(usable_cores(), _MOST_DEFAULT_JOBS))
        if run.variation or not writer.report.partial:
            writer.folder.clear()
        with contextlib.closing(runtime.fork_servers), recorder.showing_progress():
            results, pythons = Scheduler(plan, runtime, [adviser, recorder], why_red, jobs, options.fail_fast).run()
        writer.folder.clear(recorder.is_of_a_step_that_ran)
        installed = {}
        for step_id, made in pythons.items():
            with contextlib.suppress(UsageError):  # teardown may have removed it
                installed[step_id] = _versions_in(interpreter.ask(made, env, launcher))
        recorder.settle_versions(installed)
    return results


def read_baseline(run: LoadedRun) -> Baseline | None:
    """Read the run that --baseline names, and note its figures in the report. Raise UsageError if it has none."""
    path, noise, report = run.options.baseline, run.options.noise, run.writer.report
    if path is None:
        if not report.partial:  # it measures everything afresh
            report.baseline = []
        return None
    folder = run.writer.folder
    if (path / report.plan / "report.json").exists() and not (path / "report.json").exists():  # of several plans
        path /= report.plan
    if path.resolve() in (folder.path.resolve(), folder.path.resolve() / "report.json"):  # replaced already
        figures, plans = report.baseline, {run.previous.plan} if run.previous else set()
    else:
        runs = read_runs_in(path)
        figures, plans = figures_of(runs), {each.plan for each in runs}
    figures = [each for each in figures if each.plan == report.plan]
    if not figures and report.plan in plans:
        raise UsageError(f"--baseline {path} has no step that passed with a metric")
    if not figures:
        raise UsageError(f"--baseline {path} is no run of the plan '{report.plan}'")
    step_ids = [run.redactor.identifier(step.id) for step in run.plan.steps]
    baseline = Baseline(figures, report.host, step_ids, DEFAULT_NOISE_PERCENT if noise is None else noise)
    if baseline.is_empty:
        models = {name for each in figures for name in each.gpus}, {gpu.name for gpu in report.host.gpus}
        then, now = (", ".join(sorted(names)) or "no GPU" for names in models)
        raise UsageError(f"--baseline {path} ran on {then}, and this is {now}")
    refuse_baseline_within(run)
    report.baseline = baseline.figures()
    return baseline


def refuse_baseline_within(run: LoadedRun) -> None:
    """Raise UsageError for a baseline that the run would delete, such as one host's part of an earlier merge."""
    path = run.options.baseline
    if path and run.writer.folder.would_clear(path / "report.json" if path.is_dir() else path):
        raise UsageError(f"--baseline {path} is among the files that this run clears; copy it, or give another --out")


def judge(run: LoadedRun, selection: Selection, results: Sequence[StepResult], baseline: Baseline | None) -> Verdict:
    """Return the exit code, and the reason for it where no step gives one."""
    if selection.is_empty:
        return Verdict(ExitCode.NOTHING_PASSED, f"no check is selected by {run.redactor.text(selection.partial)}")
    if run.interrupts.count:
        return Verdict(ExitCode.INTERRUPTED, "the run was interrupted")
    if any(result.status.is_red for result in results):
        return Verdict(ExitCode.FAILED)
    if not run.options.install_only and not any(result.is_passed_check for result in results):
        reasons = list(dict.fromkeys(each.message for each in results if each.folded and each.phase == "checks"))
        why = f"; checks do not apply here because {'; '.join(reasons[:3])}" if reasons else ""
        return Verdict(ExitCode.NOTHING_PASSED, f"nothing failed, but no check passed either{why}")
    # In these runs the user does not choose the checks, and the ones with metrics may be in another run.
    takes_a_share = run.options.shard or run.options.rerun_failed or run.options.install_only
    if baseline and not baseline.judged and not takes_a_share:
        return Verdict(ExitCode.FAILED if run.variation else ExitCode.USAGE, _JUDGED_NOTHING)
    return Verdict(ExitCode.GOOD)


def why_red(run: LoadedRun, selection: Selection, baseline: Baseline | None, results: Sequence[StepResult]) -> str:
    """Return `run.reason` for teardown: one line on why `judge` would find the run red, or "" if it would not."""
    verdict = judge(run, selection, results, baseline)
    first = next((f"{each.id}: {each.message}" for each in results if each.status.is_red), verdict.code.name)
    return run.redactor.text(verdict.problem or first).replace("\0", "?") if verdict.code else ""  # no NUL in `env`


def finish(run: LoadedRun, verdict: Verdict, baseline: Baseline | None) -> None:
    """Write the final reports. A whole green run forgets the figures of steps that are gone."""
    if baseline and verdict.code == ExitCode.GOOD and not run.writer.report.partial:
        run.writer.report.baseline = baseline.figures(with_gone=False)
    run.writer.finish(verdict)


def load_for_run(plans: Sequence[str], options: RunOptions) -> dict[str, Plan | PlanrunError]:
    """Load each plan, or return why it cannot be used. Raises UsageError for options that fit none."""
    options.check()
    loaded = load_each(plans, options.vars)
    usable = [plan for plan in loaded.values() if isinstance(plan, Plan)]
    if len(usable) == len(loaded):
        refuse_idle_filters(usable, options)
    return loaded


def worst_exit_code(reports: Sequence[Report]) -> ExitCode:
    return next(code for code in _WORST_FIRST if any(report.exit_code == code for report in reports))


def output_folders(plans: Sequence[str], out: Path | None) -> dict[str, tuple[str, Path]]:
    """Return each plan's name and output folder, whether or not it can be loaded."""
    folders: dict[str, tuple[str, Path]] = {}
    for written in dict.fromkeys(plans):
        try:
            name = summarize(locate(written)).name
        except UsageError:
            name = file_name_for(Path(written).stem)
        path = out if out and len(set(plans)) == 1 else (out or Path("test-results")) / name
        if any(str(path).casefold() == str(other).casefold() for _, other in folders.values()):
            path = path.with_name(f"{name}+{len(folders) + 1}")
        folders[written] = name, path
    return folders


def previous_runs(folder: Path, options: RunOptions) -> list[Report]:
    """Read the folder's report, if this command must remember what it settled or what it measured."""
    try:
        return read_runs_in(folder) if options.is_partial or options.baseline or options.refusal else []
    except UsageError:
        return []


def _load_each(plans: Sequence[str], options: RunOptions) -> dict[str, Plan | PlanrunError]:
    try:
        loaded = load_for_run(plans, options)
    except UsageError as error:
        return dict.fromkeys(plans, error)
    for written, plan in loaded.items():
        if isinstance(plan, Plan) and plan.os not in (None, OS_NAME):
            loaded[written] = UsageError(
                f"the plan '{plan.name}' is for {plan.os}, and this is {OS_NAME}; --dry-run shows it anywhere"
            )
    return loaded


def _refusal(error: PlanrunError, redact: Callable[[str], str]) -> Verdict:
    problems = error.problems if isinstance(error, PlanError) else ()
    redacted = [each._replace(message=redact(each.message)) for each in problems]
    return Verdict(ExitCode.USAGE, redact(str(error)), redacted)


def _versions_in(python: interpreter.Interpreter) -> dict[str, str]:
    installed = installed_on(python.search_path).values()
    return {**{f"package.{each.name}": each.version for each in installed}, "python": python.version}
