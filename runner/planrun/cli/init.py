"""Write a first plan, its schema for editors, and the files for nox and tox. Nothing is overwritten."""

from __future__ import annotations

import argparse
import json
import re
import textwrap
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from planrun.errors import UsageError
from planrun.pipeline.plans import plan_schema
from planrun.resources import PACKAGE_DIR, data_dir
from planrun.results import ExitCode
from planrun.text import contents_of, decode_file

SCHEMA_FILE = "schemas/plan.schema.json"

PLAN = f"""\
# yaml-language-server: $schema=../{SCHEMA_FILE}
description: Install PyTorch for this machine's GPU, compile kernels and check their results

vars:
  torch: ""    # a version, or latest; change it with --var torch=VERSION

setup:         # a venv, the backend's torch, and proof that it computes on the GPU
  - id: sanity
    include: planrun:parts/setup.yaml
    vars: inherit    # it takes the vars above; it also has channel, index, python and more

checks:
  - include: planrun:parts/checks.yaml    # two JIT kernels and two extensions

  - id: my-first-check
    python: |
      import torch
      assert torch.arange(5).sum().item() == 10
"""

NOXFILE = """\
from planrun.nox import register_plans
register_plans("plans")
"""

TOX_INI = """\
[tox]
min_version = 4.31
planrun_plans = plans
"""

TOXFILE = """\
# A tox that lacks planrun installs it and starts another tox. This keeps secrets out of the first one's output:
# it would print the options after `--`, and log the whole environment.
import logging

from tox.plugin import impl

logging.getLogger("tox.tox_env.api").addFilter(lambda record: not record.getMessage().startswith("provision"))


@impl
def tox_on_install(tox_env):
    if tox_env.name == tox_env.core["provision_tox_env"]:
        tox_env._log_execute = lambda *arguments: None
"""


class InitFile(NamedTuple):
    path: Path
    written: bool
    advice: str = ""


def init(folder: Path) -> Iterator[InitFile]:
    """Write each file that is not there yet."""
    yield InitFile(*_create(folder / "plans" / "gpu.yaml", PLAN))
    yield InitFile(*_create(folder / SCHEMA_FILE, plan_schema()))
    path, written = _create(folder / "noxfile.py", NOXFILE)
    is_missing = not written and "register_plans" not in _text(path)
    yield InitFile(path, written, f"add these lines to it:\n{NOXFILE}" if is_missing else "")
    yield (for_tox := _for_tox(folder))
    if re.search(r"planrun(\[.*\])?\s*@", _text(for_tox.path)):  # a requirement, with or without extras
        path, written = _create(folder / "toxfile.py", TOXFILE)
        yield InitFile(path, written, "" if "_log_execute" in _text(path) else f"add these lines to it:\n{TOXFILE}")


def origin() -> str:
    """Return the URL that this planrun came from, if known. Its bare name on PyPI is not this project."""
    if data_dir().parent != PACKAGE_DIR:
        return data_dir().as_uri()  # a checkout
    for installed in distributions(name="planrun", path=[str(PACKAGE_DIR.parent)]):
        source = json.loads(installed.read_text("direct_url.json") or "{}")
        if vcs := source.get("vcs_info"):
            revision = f"@{vcs['requested_revision']}" if "requested_revision" in vcs else ""
            return f"{vcs['vcs']}+{source['url']}{revision}"
        return str(source.get("url", ""))
    return ""


def _for_tox(folder: Path) -> InitFile:
    # A new tox.ini would take precedence over any of these.
    for name, sign in (("tox.ini", ""), ("tox.toml", ""), ("setup.cfg", "[tox:tox]"), ("pyproject.toml", "[tool.tox")):
        path = folder / name
        if path.exists() and sign in (text := _text(path)):
            setting = 'planrun_plans = "plans"' if name.endswith(".toml") else "planrun_plans = plans"
            advice = f"add this to its core section, and install planrun beside tox:\n{setting}"
            return InitFile(path, False, "" if "planrun_plans" in text else advice)
    url = origin()  # without `requires`, a tox that lacks the plugin would know nothing of the plans
    path, written = _create(folder / "tox.ini", TOX_INI + (f"requires = planrun @ {url}\n" if url else ""))
    if not written or (url and "file:" not in url):
        return InitFile(path, written)
    return InitFile(path, written, "for other machines, set `requires = planrun @ git+URL` in it")


def _create(path: Path, text: str) -> tuple[Path, bool]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {path.parent}: {error.strerror}") from None
    if path.exists() or path.is_symlink():
        return path, False
    try:
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    return path, True


def _text(path: Path) -> str:
    return decode_file(contents_of(path))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", nargs="?", default=".", help="the project (default: this folder)")


def main(arguments: argparse.Namespace) -> int:
    for path, written, advice in init(Path(arguments.folder)):
        print(f"{'wrote' if written else 'kept '} {path}")
        if advice:
            print(textwrap.indent(advice.rstrip(), " " * 8))
    print("\nRun it with `planrun run gpu`, `nox -s gpu` or `tox -e gpu`.")
    print("Have version control ignore .planrun/ and test-results/.")
    return ExitCode.GOOD
