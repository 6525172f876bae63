"""Telling whether a suite was set to stop at a failure, where neither its report nor its output says so."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from planrun.engine.context import StepContext
from planrun.plan.references import Script
from planrun.text import contents_of, decode_file, shown_path

_CALL = re.compile(r"(?<![\w-])(?:py\.?test|ctest)(?:\.exe)?(?![\w./-])((?:\\\n|[^\n;|&>])*)")
_OPTION = re.compile(
    r"""(?<![^\s"'=\[,])(?:-[qvsl]*x\w*|--exitfirst|--sw|--stepwise|--stop-on-failure
    |--maxfail(?:[\s"'=,]+(?P<count>\d{1,9}))?)(?![\w-])""",
    re.VERBOSE,
)
_OTHER_RUNNERS_OPTION = re.compile(r"--(?:fail-?fast|bail|abort)(?![\w=-])")
_UNSEEN_OPTIONS = re.compile(r"[$`]|%\w+%|\s@|--preset")
_STOPS_IN_CODE = re.compile(r"maxfail|exitfirst|shouldstop|shouldfail|pytest\.exit")
# In the order in which pytest looks for them.
_SETTINGS = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_PYTEST_SECTION = re.compile(r"^\[(?:tool[.:])?pytest\b", re.MULTILINE)
_ADDOPTS = re.compile(
    r"^[^#;\n]*addopts\s*[=:](?:\s*\[[^\]]*\]|\s*(\"{3}|'{3})[\s\S]*?\1|.*(?:\n(?:[ \t#;].*)?$)*)", re.M
)


def other_runners_stop(step: StepContext) -> str:
    """Return the option by which a runner such as unittest or Catch2 stops at a failure, if the command has one."""
    found = _OTHER_RUNNERS_OPTION.search(_command(step))
    return found[0] if found else ""


def stop_option(step: StepContext, failures: int, *, in_settings: bool) -> str:
    """Return the option that stops pytest or ctest after so many failures, with its place. The last one counts."""
    places = {f" in {shown_path(path)}": _addopts(path) for path in _settings_files(step)} if in_settings else {}
    before_call = " ".join(re.findall(r"PYTEST_ADDOPTS\s*=.*", _command(step)))
    places[" in PYTEST_ADDOPTS"] = f"{step.env.get('PYTEST_ADDOPTS', '')} {before_call}"
    places[""] = " ".join(_CALL.findall(_command(step)))
    options = [(found, place) for place, text in places.items() for found in _OPTION.finditer(text)]
    if not options:
        return ""
    found, place = options[-1]
    return f"{found[0]}{place}" if 0 < int(found["count"] or 1) <= failures else ""


def are_options_known(step: StepContext) -> bool:
    """Return whether the command calls the runner itself, with no option hidden in a variable or a conftest.py."""
    calls = " ".join(_CALL.findall(_command(step)))
    hooks = (_text(folder / "conftest.py") for start in _folders(step) for folder in (start, *start.parents))
    # `pip install pytest` is no call that writes a report.
    options = " ".join([calls, step.env.get("PYTEST_ADDOPTS", ""), *map(_addopts, _settings_files(step))])
    writes_report = bool(calls) and re.search("--(output-)?junit", options) is not None
    return writes_report and not _UNSEEN_OPTIONS.search(calls) and not any(map(_STOPS_IN_CODE.search, hooks))


def _command(step: StepContext) -> str:
    """Return the command with the plan's values in their places, where the shell gets them as variables."""
    return step.value.shown() if isinstance(step.value, Script) else step.command


def _settings_files(step: StepContext) -> Iterator[Path]:
    """Yield the file that `-c` names, or else the nearest one above each folder that the command names."""
    folders, calls = _folders(step), " ".join(_CALL.findall(_command(step)))
    if named := re.search(r"""\s(?:-c\s*|--config-file[\s=]+)["']?([^\s"']+)""", calls):
        yield from (folder / named[1] for folder in folders)
        return
    for start in folders:
        paths = (folder / name for folder in (start, *start.parents) for name in _SETTINGS)
        if nearest := next((path for path in paths if _PYTEST_SECTION.search(_text(path))), None):
            yield nearest


def _folders(step: StepContext) -> list[Path]:
    """Return the working folder, and those of the paths in the command and of the last test."""
    folders = [step.cwd]
    words = re.findall(r"""[^\s"'=;&|()<>]+""", _command(step))
    for word in (*words, step.cases[-1].name.replace(".", "/")):
        for start in list(folders):
            path = Path(os.path.abspath(start / word.partition("::")[0]))
            folder = next(filter(os.path.isdir, (path, *path.parents)), start)
            if folder not in folders:
                folders.append(folder)
    return folders


def _addopts(path: Path) -> str:
    return " ".join(re.sub(r"(^|\s)[#;].*", " ", found[0]) for found in _ADDOPTS.finditer(_text(path)))


def _text(path: Path) -> str:
    return decode_file(contents_of(path)).replace("\r", "")
