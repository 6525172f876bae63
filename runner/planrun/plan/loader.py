"""A file to a Plan: read, expand, link, check. All problems are reported at once."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from planrun.errors import PlanError, Problem
from planrun.plan.audit import Auditor
from planrun.plan.documents import Documents
from planrun.plan.expand import Expander
from planrun.plan.graph import Graph
from planrun.plan.model import Inclusion, KindShape, Plan, Step
from planrun.plan.nodes import Node
from planrun.plan.references import NotYetKnown
from planrun.plan.resolver import is_left_out, reason_to_skip, resolve_settings, unmet_requirement
from planrun.plan.schema import PART_FILE, PHASES, PLAN_FILE
from planrun.plan.scope import Scope
from planrun.plan.validate import key_problems


def load_plan(
    path: Path,
    kinds: Mapping[str, KindShape],
    backends: Iterable[str],
    overrides: Mapping[str, str],
    allow_part: bool = False,
) -> Plan:
    """Load and check a plan, or raise PlanError.

    Overrides of vars that no file declares are ignored. With `allow_part`, a part is checked alone.
    """
    path = Path(os.path.abspath(path))
    documents = Documents(overrides)
    expander = Expander(documents, kinds)
    try:
        plan = _assemble(path, Scope(path.parent, tuple(backends)), documents, expander, allow_part)
    except PlanError as error:
        documents.problems += error.problems
    if documents.problems:
        raise PlanError(documents.problems)
    return plan


def _assemble(path: Path, scope: Scope, documents: Documents, expander: Expander, allow_part: bool) -> Plan:
    document = documents.read(path)
    is_part = "steps" in document.entries and not document.entries.keys() & {*PHASES, "name", "os"}
    if is_part and not allow_part:
        raise PlanError.at(document.keys["steps"], "this is a part, to be included; a plan has 'checks' instead")
    schema = PART_FILE if is_part else PLAN_FILE
    lists = {"steps": "checks"} if is_part else {phase: phase for phase in PHASES}
    documents.problems += key_problems(document, schema)
    documents.declare_vars(document, scope, {})
    keys = schema["properties"]
    header_keys = keys.keys() - {"vars", "choices", *lists}
    header = {key: documents.fixed_value(document, key, keys[key], scope) for key in header_keys}

    for key, phase in lists.items():
        if key in document.entries:
            expander.expand(document.entries[key], phase, scope, path)
    if not expander.drafts and not documents.problems:
        documents.problems.append(Problem(document.position, "the plan has no steps"))

    # A part alone may name steps of the plans that include it, and may be meant for set-up, where order is implied.
    anything_goes = is_part or "*" in expander.unusable
    graph = Graph(expander.drafts, lambda name: anything_goes or _head(name) in expander.unusable, documents.problems)
    checker = _StepChecker(documents, None if is_part else graph, header.get("os"))
    for inclusion in (Inclusion(scope, ()), *expander.inclusions):
        checker.check_vars(inclusion)
    steps = [checker.finished(step, graph.needs.get(step.id, ())) for step, _ in expander.drafts]
    return Plan(
        name=header.get("name") or path.stem,
        path=path,
        os=header.get("os"),
        description=header["description"] or "",
        secrets=tuple(header.get("secrets") or ()),
        hint_files=tuple(path.parent / name for name in header.get("hints") or ()),
        steps=tuple(steps),
        scope=scope,
        inclusions=tuple(expander.inclusions),
        read_vars=frozenset(checker.auditor.read_vars),
        open_vars=frozenset(documents.open_vars),
        given_vars=documents.given_vars,
        find_output=graph.index.producer,
    )


def _head(name: str) -> str:
    """Return the id of the entry that a name such as `train/fit[n=1]` comes from."""
    return name.partition("[")[0].partition("/")[0]


class _StepChecker:
    """Checks the vars and the steps of a plan whose graph stands. A part alone has no graph to check against."""

    def __init__(self, documents: Documents, graph: Graph | None, os: str | None) -> None:
        self._documents = documents
        self._graph = graph
        self._os = os
        self.auditor = Auditor(documents.problems)
        self._same_in_every_row: dict[Node, Mapping[str, object] | None] = {}

    def check_vars(self, inclusion: Inclusion) -> None:
        """Check the references of a file's vars, and the values of those that are flags or have `choices`."""
        resolver = self._documents.resolver
        for name, binding in inclusion.scope.vars.items():
            self.auditor.var(name, binding)
            if (binding.choices or binding.is_flag) and not is_left_out(inclusion, resolver):
                try:
                    resolver.lookup_in(inclusion.scope)(f"vars.{name}")
                except NotYetKnown:
                    pass  # it is checked when a step reads it
                except PlanError as error:
                    self._documents.problems += error.problems

    def finished(self, step: Step, needs: tuple[str, ...]) -> Step:
        """Check a step, and give it its needs and whatever settings are known."""
        resolver = self._documents.resolver
        resolver.conditions, resolver.files = [], []
        settings = self._same_in_every_row[step.body] if step.body in self._same_in_every_row else self._settings(step)
        if not (step.body.has_references or resolver.conditions or resolver.files):
            self._same_in_every_row[step.body] = settings
        uses = self.auditor.value(step.body, step.scope)
        for document in resolver.files:
            uses |= self.auditor.value(document, step.scope)
        for condition in resolver.conditions:
            uses |= self.auditor.condition(condition, step.scope)
        known_problems = len(self._documents.problems)
        for guard in step.guards:
            uses |= self.auditor.condition(guard.condition, guard.scope)
        if step.guards and len(self._documents.problems) == known_problems:
            self._try_guards(step)
        if self._graph:
            for use in uses:
                self._graph.check_output(step, use)
        return step._replace(needs=needs, settings=settings)

    def _try_guards(self, step: Step) -> None:
        """Report the conditions that have no answer on any machine. All else is decided when the step starts."""
        resolver = self._documents.resolver
        for decide in (reason_to_skip, unmet_requirement):
            try:
                if decide(step, resolver):
                    return
            except NotYetKnown:
                pass
            except PlanError as error:
                self._documents.problems += error.problems

    def _settings(self, step: Step) -> Mapping[str, object] | None:
        try:
            return resolve_settings(step, step.shape, self._documents.resolver, self._os)
        except PlanError as error:
            # A step that its vars leave out anyway need not have usable values from them.
            if not (step.body.has_references and is_left_out(step, self._documents.resolver)):
                self._documents.problems += error.problems
            return None
