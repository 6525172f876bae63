"""What an unfinished search has learnt, kept in its output folder so that the same command resumes it."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from planrun.analysis.bisect.pinning import Offer
from planrun.analysis.bisect.sources import Sources
from planrun.host.environment import inherited_environment
from planrun.pipeline.made_files import JOURNAL, is_signed
from planrun.pipeline.options import RunOptions
from planrun.pipeline.output_folder import OutputFolder
from planrun.pipeline.secrets import redactor_for
from planrun.plan.model import Plan
from planrun.resources import plan_path, shipped_plans_dir
from planrun.results import Report
from planrun.text import decode_file

_WRITES_OF_AN_OUTPUT = 2
_STEERS_THE_STACK = re.compile(r"(AMD|CUDA|HIP|HSA|MIOPEN|NCCL|ONEAPI|PYTORCH|RCCL|ROC|TORCH|TRITON|ZE_|LD_)\w*")


@dataclass
class Journal:
    digest: str
    offers: dict[str, Offer]  # as first listed, or a new night would move every midpoint
    runs: list[str] = field(default_factory=list)  # the folders of the runs that count
    files: dict[str, str] = field(default_factory=dict)  # the checksums of the sources, when the search began
    writes: dict[str, int] = field(default_factory=dict)  # in how many runs each of them changed

    @classmethod
    def read(cls, folder: OutputFolder) -> Journal | None:
        """Return the folder's journal, if it is whole. Raise UsageError if a file of the user's has its name."""
        if not is_signed(folder.path / JOURNAL):
            folder.require_free(JOURNAL)
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            return msgspec.json.decode((folder.path / JOURNAL).read_bytes(), type=cls)
        return None

    def save(self, folder: OutputFolder) -> None:
        folder.write(JOURNAL, msgspec.json.encode(self))

    @staticmethod
    def discard(folder: OutputFolder) -> None:
        if is_signed(folder.path / JOURNAL):
            (folder.path / JOURNAL).unlink()

    def note_writes(self, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        """Note the files that changed during a run. One that a run made, or that changed in two, is a step's output."""
        for file in _differing(before, after):
            self.writes[file] = self.writes.get(file, 0) + (1 if file in before else _WRITES_OF_AN_OUTPUT)

    def edited(self, files: Mapping[str, str]) -> list[str]:
        """Return the files that have changed since the search began, other than the steps' outputs."""
        return [file for file in _differing(self.files, files) if self.writes.get(file, 0) < _WRITES_OF_AN_OUTPUT]


def sources_of(plan: Plan, options: RunOptions) -> Sources:
    env = inherited_environment()
    texts = _texts(plan)
    values = [*options.vars.values(), *(env.get(name, "") for name in _variables_read(texts))]
    if options.baseline:
        values += [str(options.baseline), str(options.baseline / "report.json")]
    # The shipped plans' own folder is planrun's, whose version counts already.
    folders = [Path.cwd(), *(file.parent for file in _files(plan) if not file.is_relative_to(shipped_plans_dir()))]
    return Sources(folders, [*texts, *values], redactor_for(plan, env))


def digest_of(plan: Plan, options: RunOptions, listing: Report, search: Mapping[str, object]) -> str:
    """Sum up what a verdict depends on: the plan's files, the variables, the options and the machine.

    Secrets are left out: they may be renewed, and a digest would let them be guessed.
    """
    env = inherited_environment()
    texts = _texts(plan)
    names = _variables_read(texts) | set(filter(_STEERS_THE_STACK.fullmatch, env))
    variables = [f"{name}={env.get(name, '')}" for name in sorted(names)]
    redact = redactor_for(plan, env).text
    public = [redact(text) for text in (*texts, *variables, *replace(options, out=None).to_arguments())]
    host = listing.host
    stack = {name: version for name, version in listing.versions.items() if not name.startswith("package.")}
    machine = [host.name, host.backend, [(gpu.name, gpu.arch) for gpu in host.gpus], stack]
    return hashlib.sha256(json.dumps([public, machine, search], sort_keys=True, default=str).encode()).hexdigest()


def _files(plan: Plan) -> set[Path]:
    files = {plan.path, *(plan_path(step.position.file) for step in plan.steps), *plan.hint_files}
    return {file.absolute() for file in files if file.is_file()}


def _texts(plan: Plan) -> list[str]:
    return sorted({decode_file(file.read_bytes()) for file in _files(plan)})


def _variables_read(texts: Iterable[str]) -> set[str]:
    """Return the names in `env.NAME` and in a shell's `$NAME` or `%NAME%`, but for those that differ at each login."""
    names = {name for text in texts for name in re.findall(r"(?:\benv[.:]|\$\{?|%(?=\w+%))([A-Za-z_]\w*)", text)}
    return names - {"OLDPWD", "SHLVL", "_"}


def _differing(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    return sorted(file for file in {*one, *other} if one.get(file) != other.get(file))
