"""Finding and reading the runs that a merge is given. What cannot be read becomes a red run, and is never dropped."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from planrun.analysis.merge.merged import MERGE_PLAN, RUNS_FOLDER
from planrun.errors import UsageError
from planrun.pipeline.made_files import REPORTS
from planrun.report.json_file import read_report
from planrun.results import FORMAT, ExitCode, Host, Report

_REPORT = "report.json"


class SavedRun(NamedTuple):
    report: Report
    folder: Path | None  # where its logs and artifacts are


def find_reports(paths: Sequence[Path], out: Path) -> list[Path]:
    """List each report once, whether or not it exists. Raise UsageError if writing to `out` could destroy one."""
    real_out = _real(out)
    found: dict[Path, Path] = {}
    for path in paths:
        _keep_apart(path, real_out)
        files = _search(path, real_out, visited=set()) if os.path.isdir(path) else [path]
        for file in files:
            _keep_apart(file, real_out)
            found.setdefault(_real(file), file)
    return list(found.values())


def read_runs(files: Iterable[Path]) -> tuple[list[SavedRun], int]:
    """Read the runs, and count those that are left out for being exact copies of another."""
    runs, copies = [], 0
    alike: dict[tuple[Any, ...], list[Report]] = defaultdict(list)
    for run in chain.from_iterable(map(_read, files)):
        report = run.report
        timing = report.started, report.duration, sum(step.duration for step in report.steps)
        seen = alike[report.plan, report.host.name, report.shard, report.problem, timing]
        if report in seen:
            copies += 1
        else:
            seen.append(report)
            runs.append(run)
    return runs, copies


def holds_a_merge(folder: Path) -> bool:
    earlier = _peek(folder / _REPORT)
    return "runs" in earlier or earlier.get("plan") == MERGE_PLAN


def _search(folder: Path, real_out: Path, visited: set[Path]) -> Iterator[Path]:
    """Find the reports in a folder of folders, as CI downloads them. An empty one is a run without a report."""
    visited.add(_real(folder))
    inner = []
    if not any(os.path.lexists(folder / name) for name in REPORTS):
        try:
            entries = sorted(folder.iterdir())
        except OSError:
            entries = []
        inner = [entry for entry in entries if _may_hold_a_run(entry, real_out) and _real(entry) not in visited]
    if not inner:
        yield folder / _REPORT
    for entry in inner:
        yield from _search(entry, real_out, visited)


def _may_hold_a_run(entry: Path, real_out: Path) -> bool:
    if entry.name.startswith(".") or os.path.isfile(entry):
        return False
    if not real_out.is_relative_to(_real(entry)):
        return True
    if _real(entry) != real_out:  # on the way to the output folder, and perhaps made only for it
        return not os.path.isdir(entry) or any(_may_hold_a_run(inner, real_out) for inner in entry.iterdir())
    # The output folder itself is passed over if it is empty or holds an earlier merge.
    return not holds_a_merge(entry) and any(not name.startswith(".") for name in os.listdir(entry))


def _keep_apart(path: Path, real_out: Path) -> None:
    if _real(path).is_relative_to(real_out):
        raise UsageError(f"--out is or holds {path}, which is to be merged; give the result a folder of its own")


def _read(file: Path) -> Iterator[SavedRun]:
    data = _peek(file)
    runs = data.get("runs")
    if runs is None or data.get("format") != FORMAT:
        yield _read_run(file)
        return
    # An earlier merge. Its runs are judged afresh, since the shard that it missed may be here now.
    listed = runs if isinstance(runs, list) else []
    names = [run["name"] for run in listed if isinstance(run, dict) and _is_plain_name(run.get("name"))]
    yield from (_read_run(file.parent / RUNS_FOLDER / name / _REPORT) for name in names)
    if not names or len(names) < len(listed):
        yield _unusable(file, f"{file} is damaged: 'runs' does not name its runs")
    elif data.get("exit_code") == ExitCode.INTERRUPTED:
        yield _unusable(file, f"{file} is of a run that was interrupted")


def _is_plain_name(name: object) -> bool:
    return isinstance(name, str) and name == Path(name).name and name != ".."


def _read_run(file: Path) -> SavedRun:
    try:
        report = read_report(file)
    except UsageError as error:
        return _unusable(file, str(error))
    if report.shard and not 1 <= report.shard[0] <= report.shard[1]:
        return _unusable(file, f"{file} is damaged: there is no shard {report.shard[0]}/{report.shard[1]}")
    return SavedRun(report, file.parent)


def _unusable(file: Path, problem: str) -> SavedRun:
    name = _real(file).parent.name if file.name == _REPORT else file.name
    return SavedRun(Report("", Host(name, ""), problem=problem), None)


def _peek(file: Path) -> dict[str, Any]:
    """Return a file's JSON object, unchecked, or an empty one if it has none."""
    try:
        data = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
