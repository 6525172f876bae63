"""Writing and reading report.json."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from planrun.errors import UsageError
from planrun.results import FORMAT, Report, StepResult


def render(report: Report, step_lines: Iterable[str] | None = None, files: Mapping[str, str] | None = None) -> bytes:
    """Return a run's report.json. A run that writes the file many times passes the lines that it has kept."""
    if step_lines is None:
        step_lines = map(step_line, report.steps)
    return document(report.heading(), files or {}, steps=step_lines)


def step_line(step: StepResult) -> str:
    return json.dumps(step.to_json())


def document(head: dict[str, Any], files: Mapping[str, str], **lists: Iterable[str]) -> bytes:
    """Return `head` as JSON, then lists whose items are JSON already, one to a line, then the files' checksums."""
    lists["files"] = (json.dumps({"name": name, "checksum": checksum}) for name, checksum in files.items())
    members = [json.dumps(head, indent=1).removesuffix("\n}")]
    for key, lines in lists.items():
        members.append(f' "{key}": [\n  ' + ",\n  ".join(lines) + "\n ]")
    return (",\n".join(members) + "\n}\n").encode()


def read_report(path: Path) -> Report:
    """Read a report.json, or the one in a folder. Raise UsageError if it cannot be used."""
    return _report(*_load(path))


def read_runs_in(path: Path) -> list[Report]:
    """Read a report as a list of one run. For a merge, return its heading and then each of its runs."""
    file, data = _load(path)
    whole = _report(file, data)
    if not isinstance(data.get("runs"), list):
        return [whole]
    steps = defaultdict(list)
    for step in whole.steps:
        run, _, step_id = step.id.partition("/")
        steps[run].append(replace(step, id=step_id))
    headings = (heading for heading in data["runs"] if isinstance(heading, dict))
    runs = (replace(_report(file, {**each, "steps": []}), steps=steps[str(each.get("name"))]) for each in headings)
    return [replace(whole, steps=[]), *runs]


def _load(path: Path) -> tuple[Path, dict[str, Any]]:
    file = path / "report.json" if path.is_dir() else path
    try:
        data = json.loads(file.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not valid JSON: {error}") from None
    if not isinstance(data, dict) or not isinstance(data.get("format"), int):
        raise UsageError(f"{file} is not a planrun report")
    if data["format"] > FORMAT:
        raise UsageError(f"{file} has format {data['format']}, and this planrun reads up to {FORMAT}; upgrade it")
    return file, data


def _report(file: Path, data: dict[str, Any]) -> Report:
    if "steps" not in data:
        raise UsageError(f"{file} is damaged: 'steps' is missing")
    _as_numbers(data["steps"])
    try:
        return Report.from_json(data)
    except msgspec.ValidationError as error:
        raise UsageError(f"{file} is damaged: {error}") from None


def _as_numbers(steps: object) -> None:
    """Turn the truth values that a third party's kind could store as metrics into numbers."""
    for step in steps if isinstance(steps, list) else ():
        if isinstance(step, dict) and isinstance(metrics := step.get("metrics"), dict):
            metrics.update({name: float(value) for name, value in metrics.items() if isinstance(value, bool)})
