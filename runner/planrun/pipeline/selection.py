"""Choosing which of a plan's checks a run takes."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from planrun.errors import UsageError
from planrun.host.redaction import Redactor
from planrun.host.secret_names import is_secret
from planrun.pipeline.options import RunOptions
from planrun.pipeline.rivals import refuse_one_python_for_many
from planrun.plan.graph import ancestors
from planrun.plan.model import EACH_IF_SEVERAL, ON_EACH_GPU, Plan, Step, composed, step_id
from planrun.results import Gpu, Report, Status
from planrun.text import suggest

# For asking what -k could match before the GPUs are known.
_ANY_GPUS = [Gpu(index, "", "") for index in range(64)]


@dataclass(frozen=True)
class Selection:
    plan: Plan
    partial: str = ""  # what narrowed it
    filters: str = ""  # the same, without the shard
    shard_digest: str = ""
    is_empty: bool = False  # checks were asked for, and none is left
    settled: Sequence[str] = ()  # the checks left out that earlier runs in this folder have settled


def refuse_idle_filters(plans: Sequence[Plan], options: RunOptions) -> None:
    """Raise UsageError for a -k or a --tag that matches no check of any of a command's plans, as a typo would."""
    if options.install_only or not (options.patterns or options.tags):
        return
    gpus = () if options.shard else _ANY_GPUS  # shards are filtered before the GPUs come in
    checks = [step for plan in plans for step in _checks_of(_one_case_per_gpu(plan, gpus))]
    for pattern in options.patterns:
        if not _matching(checks, [pattern]):
            raise UsageError(f"-k {pattern} matches no check{suggest(pattern, dict.fromkeys(s.base for s in checks))}")
    tags = sorted({tag for step in checks for tag in step.tags})
    for tag in options.tags:
        if tag not in tags:
            raise UsageError(f"--tag {tag} matches no check{suggest(tag, tags)}")


def select(plan: Plan, options: RunOptions, gpus: Sequence[Gpu], previous: Report | None) -> Selection:
    """Narrow the plan by the options, and write out `gpus: each`."""
    whole = _one_case_per_gpu(plan, gpus)
    filters = [*(f"-k {pattern}" for pattern in options.patterns), *(f"--tag {tag}" for tag in options.tags)]
    partial, digest = list(filters), ""
    if options.install_only:
        chosen = replace(whole, steps=tuple(step for step in whole.steps if step.phase == "setup"))
        filters = partial = ["--install-only"]
    elif options.shard:
        # Before the GPUs come in, so that every machine splits the same list.
        filtered = _filtered(plan, options)
        digest = _digest(filtered, options.vars)
        chosen = _one_case_per_gpu(_narrowed(filtered, shard(_checks_of(filtered), *options.shard)), gpus)
        partial.append(f"shard {options.shard[0]}/{options.shard[1]}")
    else:
        _refuse_absent_cards(plan, whole, options.patterns)
        chosen = _filtered(whole, options)
    settled = _settled(previous) if previous and previous.plan == plan.name else set()
    unsettled = [step for step in _checks_of(chosen) if step.id not in settled]
    if options.rerun_failed and previous and unsettled:
        chosen = _narrowed(chosen, unsettled)
        filters.append("--rerun-failed")
        partial.append("--rerun-failed")
    if options.use_python:
        refuse_one_python_for_many(chosen.steps)
    taken = {step.id for step in chosen.steps}
    return Selection(
        chosen,
        partial=", ".join(partial),
        filters=", ".join(filters),
        shard_digest=digest,
        is_empty=bool(partial) and not options.install_only and not _checks_of(chosen),
        settled=[step.id for step in _checks_of(whole) if step.id in settled and step.id not in taken],
    )


def shard(checks: Sequence[Step], index: int, count: int) -> list[Step]:
    """Return one shard. Checks that `needs` ties together go as a group, largest first, to the emptiest shard."""
    leaders = {step.id: step.id for step in checks}

    def leader(name: str) -> str:
        while leaders[name] != name:
            leaders[name] = leaders[leaders[name]]
            name = leaders[name]
        return name

    for step in checks:
        for need in step.needs:
            if need in leaders:
                leaders[leader(need)] = leader(step.id)
    groups: dict[str, list[Step]] = {}
    for step in checks:
        groups.setdefault(leader(step.id), []).append(step)
    shards: list[list[Step]] = [[] for _ in range(min(count, len(groups)))]
    for group in sorted(groups.values(), key=len, reverse=True):
        min(shards, key=len).extend(group)
    return shards[index - 1] if index <= len(shards) else []


def _checks_of(plan: Plan) -> list[Step]:
    return [step for step in plan.steps if step.phase == "checks"]


def _filtered(plan: Plan, options: RunOptions) -> Plan:
    if not options.patterns and not options.tags:
        return plan
    checks = _checks_of(plan)
    if options.patterns:
        checks = _matching(checks, options.patterns)
    if options.tags:
        checks = [step for step in checks if step.tags.intersection(options.tags)]
    return _narrowed(plan, checks)


def _matching(checks: Sequence[Step], patterns: Iterable[str]) -> list[Step]:
    """Pick checks by -k. A pattern that is exactly an id picks just that; another is a glob, or a part of a name."""
    chosen: set[str] = set()
    for pattern in map(composed, patterns):
        exact = {step.id for step in checks if is_named(step, [pattern])}
        chosen |= exact or {step.id for step in checks if _resembles(step, pattern.lower())}
    return [step for step in checks if step.id in chosen]


def is_named(step: Step, patterns: Sequence[str]) -> bool:
    """Return whether a -k is exactly this step's id, with or without its row."""
    return any(composed(pattern) in (step.id, step.base, _id_without_card(step)) for pattern in patterns)


def _id_without_card(step: Step) -> str:
    return step.id if step.card is None else step_id(step.base, step.row)


def _resembles(step: Step, pattern: str) -> bool:
    name = step.body.entries.get("name")
    texts = [step.id.lower(), _id_without_card(step).lower(), str(name.content).lower() if name else ""]
    # Brackets are a row's, not a glob's.
    glob = pattern.replace("[", "[[]")
    return any(pattern in text or fnmatchcase(text, glob) for text in texts if text)


def _refuse_absent_cards(plan: Plan, on_these_gpus: Plan, patterns: Sequence[str]) -> None:
    for pattern in patterns:
        is_here = _matching(_checks_of(on_these_gpus), [pattern])
        if not is_here and _matching(_checks_of(_one_case_per_gpu(plan, _ANY_GPUS)), [pattern]):
            raise UsageError(f"-k {pattern} matches no check, since this machine has no such GPU")


def _settled(previous: Report) -> set[str]:
    """Return the checks that need no rerun: they were neither red, nor blocked, nor cut off, when they last ran."""
    good = (step for step in previous.steps if not step.status.is_red and step.status is not Status.BLOCKED)
    return {*previous.settled, *(step.id for step in good if not step.not_started)}


def _digest(plan: Plan, overrides: Mapping[str, str]) -> str:
    """Hash the steps and the vars as written, so that `merge` joins only shards of the same plan."""
    scopes = [plan.scope, *(inclusion.scope for inclusion in plan.inclusions)]
    variables = [{name: binding.node.written for name, binding in scope.vars.items()} for scope in scopes]
    # A secret may differ from host to host, and a digest would let it be guessed.
    redact = Redactor().text  # which hides a URL's login, and nothing that depends on the host
    public = [
        {
            name: redact(json.dumps(value, sort_keys=True))
            for name, value in each.items()
            if name not in plan.secrets and not is_secret(name, str(value))
        }
        for each in (*variables, overrides)
    ]
    steps = []
    for step in plan.steps:
        clauses = [(key, node.written) for key, node, _ in (*step.guards, *step.defaults)]
        steps.append((step.id, step.row, step.needs, step.gpus, step.body.written, clauses))
    written = json.dumps([public, plan.env and plan.env.written, steps], sort_keys=True)
    return hashlib.sha256(written.encode()).hexdigest()[:16]


def _narrowed(plan: Plan, checks: Sequence[Step]) -> Plan:
    """Keep those checks, what they need, and all of set-up and teardown."""
    kept = {step.id for step in checks}
    kept.update(ancestors(list(kept), {step.id: step.needs for step in plan.steps}))
    kept.update(step.id for step in plan.steps if step.phase != "checks")
    steps = [
        step._replace(needs=tuple(need for need in step.needs if need in kept)) if step.phase == "teardown" else step
        for step in plan.steps
        if step.id in kept
    ]
    return replace(plan, steps=tuple(steps))


def _one_case_per_gpu(plan: Plan, gpus: Sequence[Gpu]) -> Plan:
    """Write out `gpus: each`. Within an include that has it, a case needs only the cases of its own card."""

    def cases_of(step: Step) -> list[Step]:
        if step.gpus == EACH_IF_SEVERAL and len(gpus) == 1:
            return [step._replace(card=0)]
        return [step.on_card(card, gpu.index) for card, gpu in enumerate(gpus)]

    cases = {step.id: cases_of(step) for step in plan.steps if step.gpus in ON_EACH_GPU and gpus}
    if not cases:
        return plan

    def needs_of(step: Step) -> Iterator[str]:
        for need in step.needs:
            if need not in cases:
                yield need
            elif step.card is not None and step.scope.shares_card_with(cases[need][0].scope):
                yield cases[need][step.card].id
            else:
                yield from (case.id for case in cases[need])

    steps = [case._replace(needs=tuple(needs_of(case))) for step in plan.steps for case in cases.get(step.id, [step])]
    return replace(plan, steps=tuple(steps))
