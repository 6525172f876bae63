"""Loading a plan: read, expand, link, check. All problems are reported at once."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from planrun.errors import PlanError, Problem
from planrun.plan.documents import Documents
from planrun.plan.expand import Expander, defaults_in
from planrun.plan.graph import Graph
from planrun.plan.model import Clause, Inclusion, KindShape, Plan, Step
from planrun.plan.nodes import Node
from planrun.plan.references import NotYetKnown
from planrun.plan.resolver import is_left_out, reason_to_skip, resolve_settings, unmet_requirement
from planrun.plan.schema import DEFAULTS, GPU_ARCH_VAR, PART_FILE, PHASES, PLAN_FILE, PLAN_KEYS
from planrun.plan.scope import Scope
from planrun.plan.validate import key_problems
from planrun.text import suggest


def load_plan(
    path: Path,
    kinds: Mapping[str, KindShape],
    backends: Iterable[str],
    documents: Documents,
    allow_part: bool = False,
) -> Plan:
    """Load and check a plan, or raise PlanError. Either way, `documents` keeps what was read.

    Overrides of vars that no file declares are ignored. With `allow_part`, a part is checked alone.
    """
    with documents.collecting():
        plan = _assemble(Path(os.path.abspath(path)), tuple(backends), Expander(documents, kinds), allow_part)
    if documents.problems:
        raise PlanError(documents.problems)
    return plan


def _assemble(path: Path, backends: tuple[str, ...], expander: Expander, allow_part: bool) -> Plan:
    documents = expander.documents
    document = documents.read(path)
    is_part = "steps" in document.entries and not document.entries.keys() & {*PHASES, "name", "os"}
    if is_part and not allow_part:
        raise PlanError.at(document.keys["steps"], "this is a part, to be included; a plan has 'checks' instead")
    scope = Scope(path.parent, backends, lacks_plan=is_part)
    schema = PART_FILE if is_part else PLAN_FILE
    lists = {"steps": "checks"} if is_part else {phase: phase for phase in PHASES}
    documents.problems += key_problems(document, schema)
    documents.declare_vars(document, scope, {})
    keys = schema["properties"]
    header_keys = keys.keys() - {"vars", "let", "choices", *DEFAULTS, *lists}
    header = {key: documents.fixed_value(document, key, keys[key], scope) for key in header_keys}
    # A plan's `env` is where the run's environment starts, and so no default of each step.
    defaults = tuple(each for each in defaults_in(document, scope) if is_part or each.key != "env")
    env = None if is_part else document.entries.get("env")

    for key, phase in lists.items():
        if key in document.entries:
            expander.expand(document.entries[key], phase, scope, path, defaults)
    if not (expander.drafts or documents.problems or (is_part and expander.unusable)):
        documents.report(document.position, "the plan has no steps")

    # A part alone may name steps of the plans that include it, and may be meant for set-up, where order is implied.
    anything_goes = is_part or "*" in expander.unusable
    graph = Graph(expander.drafts, lambda name: anything_goes or _head(name) in expander.unusable, documents.problems)
    checker = _StepChecker(documents, None if is_part else graph, header.get("os"))
    for inclusion in (Inclusion(scope, ()), *expander.inclusions):
        checker.check_vars(inclusion)
    steps = [checker.finished(step, graph.needs.get(step.id, ())) for step, _ in expander.drafts]
    if env:
        checker.check_plan_env(env, scope)
    if not documents.problems:
        documents.problems += _lost_vars(expander.inclusions, documents)
    return Plan(
        name=header.get("name") or path.stem,
        path=path,
        os=header.get("os"),
        description=header["description"] or "",
        secrets=tuple(header.get("secrets") or ()),
        hint_files=tuple(path.parent / name for name in header.get("hints") or ()),
        env=env,
        steps=tuple(steps),
        scope=scope,
        inclusions=tuple(expander.inclusions),
        read_vars=frozenset(documents.auditor.read_vars),
        open_vars=frozenset(documents.open_vars),
        closed_vars=documents.closed_vars,
        find_output=graph.index.producer,
    )


def _lost_vars(inclusions: Iterable[Inclusion], documents: Documents) -> Iterator[Problem]:
    """Yield a problem for each var that was meant for a part and reaches none, so that the part's default would run."""
    for scope, _, inherits in inclusions:
        assert scope.outer
        for name, var in scope.outer.vars.items():
            if var in documents.auditor.read_vars or name == GPU_ARCH_VAR:
                continue
            own, unused = scope.vars.get(name), f"nothing uses vars.{name}"
            if own and (inherits or (own.is_default and var.is_default and own.node.written != var.node.written)):
                is_offered = own.is_default and own.node not in documents.derived
                advice = "to set that one, give its include `vars: inherit`" if is_offered else "delete this one"
                yield Problem(var.node.position, f"{unused}, since a part has its own at {own.node.position}; {advice}")
            elif inherits:
                offered = sorted(documents.open_vars - scope.outer.vars.keys())
                yield Problem(var.node.position, f"{unused}{suggest(name, offered) or '; delete it'}")


def _head(name: str) -> str:
    """Return the id of the entry that a name such as `train/fit[n=1]` comes from."""
    return name.partition("[")[0].partition("/")[0]


class _StepChecker:
    """Checks the vars and the steps of a plan, once they are linked. A part alone has no graph."""

    def __init__(self, documents: Documents, graph: Graph | None, os: str | None) -> None:
        self._documents = documents
        self._graph = graph
        self._os = os
        self._auditor = documents.auditor
        self._same_in_every_row: dict[tuple[Node, tuple[Clause, ...]], Mapping[str, object] | None] = {}

    def check_vars(self, inclusion: Inclusion) -> None:
        """Check the references of a file's vars, and the values of those that are flags or have `choices`."""
        resolver = self._documents.resolver
        for name, binding in inclusion.scope.vars.items():
            self._auditor.var(name, binding)
            if (binding.choices or binding.is_flag) and not is_left_out(inclusion, resolver):
                with self._documents.collecting(), suppress(NotYetKnown):  # then it is checked when a step reads it
                    resolver.lookup_in(inclusion.scope)(f"vars.{name}")

    def check_plan_env(self, env: Node, scope: Scope) -> None:
        for reference, position, _ in self._auditor.value(env, scope):
            self._documents.report(position, f"the plan's `env` is set before any step, so it cannot use {reference}")
        self._documents.problems += self._documents.resolver.convert(env, PLAN_KEYS["env"], scope).problems

    def finished(self, step: Step, needs: tuple[str, ...]) -> Step:
        """Check a step, and return it with its needs and, if they are known, its settings."""
        resolver = self._documents.resolver
        resolver.conditions, resolver.files = [], []
        key = step.body, step.defaults
        settings = self._same_in_every_row[key] if key in self._same_in_every_row else self._settings(step)
        if not (step.body.has_references or resolver.conditions or resolver.files):
            self._same_in_every_row[key] = settings
        uses = self._auditor.value(step.body, step.scope)
        for _, node, scope in step.defaults:
            uses |= self._auditor.value(node, scope)
        for document in resolver.files:
            uses |= self._auditor.value(document, step.scope)
        for condition in resolver.conditions:
            uses |= self._auditor.condition(condition, step.scope)
        known_problems = len(self._documents.problems)
        for guard in step.guards:
            uses |= self._auditor.condition(guard.node, guard.scope)
        if step.guards and len(self._documents.problems) == known_problems:
            self._try_guards(step)
        for use in uses:
            if self._graph and use.name.startswith("steps."):
                self._graph.check_output(step, use)
            elif self._graph and use.name.startswith("run.") and step.phase != "teardown":
                message = f"{use.name} is known only in `teardown`, and '{step.base}' runs before"
                self._documents.report(use.position, message)
        return step._replace(needs=needs, settings=settings)

    def _try_guards(self, step: Step) -> None:
        """Report the conditions that have no answer on any machine. All else is decided when the step starts."""
        for decide in (reason_to_skip, unmet_requirement):
            with self._documents.collecting(), suppress(NotYetKnown):
                if decide(step, self._documents.resolver):
                    return

    def _settings(self, step: Step) -> Mapping[str, object] | None:
        try:
            return resolve_settings(step, step.shape, self._documents.resolver, self._os)
        except PlanError as error:
            # A step that its vars leave out anyway need not have usable values from them.
            uses_vars = step.body.has_references or any(default.node.has_references for default in step.defaults)
            if not (uses_vars and is_left_out(step, self._documents.resolver)):
                self._documents.problems += error.problems
            return None
