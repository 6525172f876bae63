"""Finding and loading plans."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from planrun.backends import BACKENDS
from planrun.diagnosis.catalogue import Catalogue
from planrun.errors import PlanError, PlanrunError, Position, UsageError
from planrun.pipeline.rivals import rival_problems
from planrun.pipeline.secrets import early_resolver, redacted_error
from planrun.plan.documents import Documents, offers
from planrun.plan.editor_schema import editor_schema
from planrun.plan.loader import load_plan
from planrun.plan.model import Plan
from planrun.plan.nodes import Node, collection_paused
from planrun.plan.parse import parse_file
from planrun.plan.references import NotYetKnown
from planrun.plan.resolver import Resolver, is_left_out
from planrun.plan.schema import GPU_ARCH_VAR, PLAN_KEYS
from planrun.plan.scope import Scope
from planrun.resources import plan_path, shipped_plans_dir
from planrun.steps import Registry
from planrun.steps.command.script_checks import check_scripts
from planrun.text import decode_file, suggest


class PlanSummary(NamedTuple):
    """What a listing shows of a plan."""

    name: str
    os: str | None
    description: str
    tags: list[str]
    path: Path


@cache
def kinds() -> Registry:
    return Registry()


def find_plans(folder: Path) -> list[Path]:
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return [file for file in files if file.suffix.lower() in (".yaml", ".yml") and not file.name.startswith(".")]


def locate(plan: str | os.PathLike[str]) -> Path:
    """Find a plan's file by its path, or by the name of a plan in plans/, or else of a shipped one."""
    written = os.fspath(plan)
    if os.path.exists(path := plan_path(written)) and not os.path.isdir(path):
        return path
    known: list[str] = []
    for folder in (Path("plans"), shipped_plans_dir()):
        files = find_plans(folder)
        by_file = {name: file for file in files for name in (file.stem, file.name)}
        if found := by_file.get(written) or next((file for file in files if summarize(file).name == written), None):
            return found
        known += [file.stem for file in files]
    if os.path.isdir(written):
        raise UsageError(f"{written} is a folder; name a plan's file")
    is_name = written == Path(written).stem
    advice = suggest(written, dict.fromkeys(known)) if is_name else ""
    raise UsageError(f"there is no plan '{written}'{advice}")


def summarize(path: Path) -> PlanSummary:
    """Summarize a plan without loading it, however broken it is."""
    try:
        document = parse_file(path, []) if path.is_file() else None  # a pipe can be read only once
        entries = document.entries if document else {}
    except PlanError:
        entries = _lines_that_parse(path)
    header: dict[str, Any] = {}
    for key in entries.keys() & {"name", "os", "description", "tags"}:
        value, problems, unknowns, _ = Resolver().convert(entries[key], PLAN_KEYS[key], Scope(path.parent))
        if not problems and not unknowns:
            header[key] = value
    name = header.get("name") or path.stem
    return PlanSummary(name, header.get("os"), header.get("description") or "", header.get("tags") or [], path)


def _lines_that_parse(path: Path) -> dict[str, Node]:
    """Find `name` and `os` in a file that is not YAML.

    A syntax error further down must not move the red report away from the folder that holds the old green one.
    """
    try:
        with path.open("rb") as file:
            text = "\n".join(decode_file(file.read(1 << 16)).splitlines())
    except OSError:
        return {}
    lines = re.findall(r"""^(name|os):[ \t]+["']?([^\n"'#]*[^\s"'#])""", text, re.MULTILINE)
    return {key: Node.literal(value, Position(str(path))) for key, value in lines}


def load(plan: str | os.PathLike[str], vars: Mapping[str, str] | None = None) -> Plan:
    """Load and check a plan. Raises PlanError with all that is wrong with it, or UsageError."""
    [loaded] = load_each([os.fspath(plan)], vars or {}).values()
    if not isinstance(loaded, Plan):
        raise loaded
    return loaded


def load_each(
    plans: Sequence[str], vars: Mapping[str, str], *, allow_parts: bool = False
) -> dict[str, Plan | PlanrunError]:
    """Load each plan, or return why it cannot be used. A var needs only one of them to take it."""
    loaded = {written: _load(written, vars, allow_parts) for written in plans}
    usable = [plan for plan in loaded.values() if isinstance(plan, Plan)]
    if len(usable) == len(loaded):
        for name in vars:
            if not any(takes_var(plan, name) for plan in usable):
                return {written: _unused(name, plan) for written, plan in zip(loaded, usable, strict=True)}
    return loaded


def takes_var(plan: Plan, name: str) -> bool:
    return name in plan.open_vars or name == GPU_ARCH_VAR


def named_arch(plan: Plan, vars: Mapping[str, str], env: Mapping[str, str]) -> str:
    """Return the architecture that --var, the plan's own var or a `with` names, or nothing.

    A part that reads its `gpu_arch` has a var like any other. One that does not holds it for planrun.
    """
    if vars.get(GPU_ARCH_VAR):
        return vars[GPU_ARCH_VAR]
    resolver, reference, arch = early_resolver(plan, env), f"vars.{GPU_ARCH_VAR}", ""
    too_early = f"{GPU_ARCH_VAR} is read before the machine is surveyed, so it can use only `os`, `env` and vars"
    if own := plan.scope.vars.get(GPU_ARCH_VAR):
        try:
            arch = str(resolver.lookup_in(plan.scope)(reference))
        except PlanrunError as error:  # a step that reads the var reports it
            if isinstance(error, NotYetKnown) and own not in plan.read_vars:
                raise PlanError.at(own.node.position, too_early) from None
    for inclusion in plan.inclusions:
        binding = inclusion.scope.vars.get(GPU_ARCH_VAR)
        is_from_with = binding and binding.scope is not inclusion.scope
        if not binding or not is_from_with or binding in plan.read_vars or is_left_out(inclusion, resolver):
            continue
        try:
            given = str(resolver.lookup_in(inclusion.scope)(reference))
        except NotYetKnown:
            raise PlanError.at(binding.node.position, too_early) from None
        if given and arch and given != arch:
            raise PlanError.at(binding.node.position, f"a run has one {GPU_ARCH_VAR}, and it is {arch} already")
        arch = arch or given
    return arch


def _unused(name: str, plan: Plan) -> UsageError:
    if reason := plan.closed_vars.get(name):
        return UsageError(f"--var {name} would change nothing: {reason}; {plan.path.name} {offers(plan.open_vars)}")
    advice = suggest(name, sorted(plan.open_vars)) or f"; it {offers(plan.open_vars)}"
    return UsageError(f"--var {name}: {plan.path.name} has no such var{advice}")


def _load(written: str, vars: Mapping[str, str], allow_part: bool) -> Plan | PlanrunError:
    documents = Documents(vars)
    try:
        with collection_paused():
            loaded = load_plan(locate(written), kinds(), BACKENDS, documents, allow_part)
        if problems := rival_problems(loaded.steps):
            raise PlanError(problems)
        named_arch(loaded, vars, env={})  # so that `validate` refuses what a run would
        Catalogue(loaded.hint_files)  # likewise
        check_scripts(loaded, early_resolver(loaded, env={}))
    except PlanrunError as error:
        return redacted_error(error, documents, vars)
    return loaded


def plan_schema() -> str:
    """Return the JSON Schema for editors, with the installed third-party kinds in it."""
    return json.dumps(editor_schema(kinds()), indent=1) + "\n"
