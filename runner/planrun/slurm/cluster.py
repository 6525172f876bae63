"""Running a plan once on each of a Slurm cluster's nodes, and merging what they report."""

from __future__ import annotations

import os
import secrets
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from planrun.analysis.merge.inputs import SavedRun
from planrun.analysis.merge.merged import merge_reports
from planrun.analysis.merge.publish import publish
from planrun.errors import UsageError
from planrun.host import OS_NAME
from planrun.host.files import file_name_for
from planrun.host.process.base import show_command
from planrun.host.redaction import Redactor
from planrun.pipeline.made_files import JOB_LOG
from planrun.pipeline.options import RunOptions
from planrun.pipeline.stages import LoadedRun, for_each_plan, refuse_baseline_within
from planrun.pipeline.workspace import workspace_path
from planrun.plan.model import Plan
from planrun.report.console import Console
from planrun.report.json_file import read_report
from planrun.resources import PACKAGE_DIR
from planrun.results import ExitCode, Host, Report
from planrun.slurm.batch import Batch
from planrun.slurm.jobs import Job, judge
from planrun.slurm.nodes import ClusterNode, SlurmRequest, find_nodes
from planrun.text import plural

_JOBS_FOLDER = "jobs"


def run_on_slurm(plans: Sequence[str], options: RunOptions, request: SlurmRequest, console: Console) -> list[Report]:
    """Run each plan on every node. A fault that all nodes would find is found here, before anything is queued."""
    if options.rerun_failed:
        options = replace(options, refusal="--rerun-failed does not work with --slurm; use --nodelist and -k")
    return for_each_plan(partial(_run_on_nodes, request=request), plans, options, console)


def _run_on_nodes(run: LoadedRun, request: SlurmRequest) -> None:
    plan, options, interrupts = run.plan, run.options, run.interrupts
    folder, console = run.writer.folder, run.writer.console
    nodes = find_nodes(request)
    refuse_baseline_within(run)
    # A random name, so that a job left from an earlier run cannot write this run's report.
    own_folder = f"{_JOBS_FOLDER}/{secrets.token_hex(4)}"
    outs = [f"{own_folder}/{file_name_for(node.name)}" for node in nodes]
    jobs = [_job(run, node, folder.new_folder(out)) for node, out in zip(nodes, outs, strict=True)]
    logs = [f"{out}/{JOB_LOG}" for out in outs]
    folder.expect(logs)
    batch = Batch(jobs, request, interrupts, lambda text: console.say(run.redactor.text(text)))
    console.say(f"{plan.name}: {plural(len(jobs), 'node')}, as Slurm jobs named {batch.name}")
    batch.run()

    reports = [_report(job, plan, request, run.redactor) for job in jobs]
    merged = merge_reports(reports, expect_all_shards=False, mixed=request.mixed)
    merged.interrupted = bool(interrupts.count)
    if request.nodelist or options.is_partial or merged.exit_code != ExitCode.GOOD:  # some figures may not be renewed
        merged.baseline = run.writer.report.baseline
    # As from a `repeat` command: the files of the other nodes, and of the other steps, stay.
    replaced = {run.folder for run in merged.runs}
    if not options.is_partial:
        folder.clear(lambda name: not request.nodelist or "/".join(name.split("/")[:2]) in replaced)
    sources = [SavedRun(report, job.log.parent) for report, job in zip(reports, jobs, strict=True)]
    run.writer.report.exit_code = publish(merged, sources, folder, console, spent=[*outs, *logs])


def _job(run: LoadedRun, node: ClusterNode, out: Path) -> Job:
    plan, options = run.plan, run.options
    # The node imports from where this process does: under nox, planrun may be on sys.path and installed nowhere.
    import_path = list(dict.fromkeys([*map(os.path.abspath, sys.path), str(PACKAGE_DIR.parent)]))
    start = f"import sys; sys.path[:] = {import_path!r}; from planrun.cli import main; sys.exit(main())"
    argv = [sys.executable, "-c", start, "run", os.path.abspath(plan.path), f"--out={out}", *options.to_arguments()]
    scratch = workspace_path(plan.name).parent / "nodes" / node.name
    hidden = [word for word in options.to_arguments() if run.redactor.text(word) != word]
    return Job(node, argv, {"PLANRUN_SCRATCH": str(scratch)}, Path.cwd(), out / JOB_LOG, hidden=hidden)


def _report(job: Job, plan: Plan, request: SlurmRequest, redactor: Redactor) -> Report:
    try:
        report = judge(job, read_report(job.log.parent))
    except UsageError as error:
        report = judge(job, Report(plan.name, Host(job.node.name, OS_NAME)), str(error))
    on_this_node = ["--slurm", f"--partition={job.node.partition}", f"--nodelist={job.node.name}"]
    on_this_node += (f"--sbatch={option}" for option in request.sbatch_options)
    for step in report.red_steps:
        step.repeat = step.repeat and f"{step.repeat} {redactor.text(show_command(on_this_node))}"
    return replace(report, problem=redactor.text(report.problem))
