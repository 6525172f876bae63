"""`when`, `unless`, `require` and `cases`: mappings from references to the values that they may have."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from operator import eq, ge, gt, le, lt, ne
from typing import Any, NamedTuple

from planrun.errors import PlanError, Position, Problem
from planrun.plan import scalars
from planrun.plan.fields import STRING
from planrun.plan.nodes import Node
from planrun.plan.references import NotYetKnown, Unresolvable, not_yet_known
from planrun.plan.schema import BOUNDS, CONDITION, SYSTEMS
from planrun.plan.scope import Scope
from planrun.plan.values import ANYTHING, Lookup, convert
from planrun.text import suggest

_TEXTS = {"type": "array", "x-wrap": True, "items": STRING}
_TRUTHS = ("true", "false")
_NEVER_EMPTY = ("os", "backend", "gpu.count", "run.status")
_NEVER_A_VERSION = ("os", "backend", "run.status", "gpu.arch", "gpu.family", "gpu.build", "gpu.extras")
_COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge, "==": eq, "!=": ne}
_NAMES_A_VERSION = re.compile(r"((?<!con)(?<!in)version[^.]*|\.toolset)$", re.IGNORECASE)
_NAMES_A_PRODUCT = re.compile(r"[._-](python|py|torch|triton|rocm|hip|cuda)$", re.IGNORECASE)
_ONLY_A_VERSION = re.compile(r"[vV]\d|\d+\.\d+(\.|a\d|b\d|rc|\+)")
_NUMBER_AND_UNIT = re.compile(r"([0-9.]+)\D+")


class Test(NamedTuple):
    """One key of a condition."""

    reference: str
    position: Position
    wanted: Node

    def error(self, message: str) -> PlanError:
        return PlanError.at(self.position, message)


class Decision(NamedTuple):
    holds: bool
    reason: str


def alternatives(condition: Node) -> list[list[Test]]:
    """Split a condition into its alternatives. It holds if all the tests of any of them do."""
    return [[Test(key, node.keys[key], wanted) for key, wanted in node.entries.items()] for node in condition.as_list]


def condition_problems(condition: Node, scope: Scope) -> Iterator[Problem]:
    """Yield what is wrong with a condition, apart from unknown references."""
    yield from convert(condition, CONDITION, not_yet_known).problems
    for tests in alternatives(condition):
        for test in tests:
            for item in test.wanted.as_list:
                if not isinstance(item.content, str) or item.has_references:
                    continue
                reference, wanted = test.reference, item.content
                if fault := _impossible(reference, wanted, scope) or _pointless(reference, wanted, scope):
                    yield Problem(item.position, fault)


def evaluate(condition: Node, lookup: Lookup, scope: Scope, only: tuple[str, ...] = ()) -> Decision:
    """Decide a condition. With `only`, such as ("os", "matrix"), any other key counts as not yet known.

    Raises NotYetKnown, or PlanError for a test that has no answer, only if the decision depends on it.
    """
    faults: list[PlanError] = []
    misses, undecided = [], False
    for tests in alternatives(condition):
        decisions, errors = [], []
        for test in tests:
            try:
                is_known = not only or test.reference.partition(".")[0] in only
                decisions.append(_try(test, lookup, scope) if is_known else None)
            except PlanError as error:
                errors.append(error)
        if miss := next((decision for decision in decisions if decision and not decision.holds), None):
            misses.append(miss.reason)
        elif None in decisions:
            undecided = True
        elif errors:
            faults += errors
        else:
            return Decision(True, " and ".join(decision.reason for decision in decisions if decision))
    if undecided:
        raise NotYetKnown
    if faults:
        raise faults[0]
    return Decision(False, "; ".join(dict.fromkeys(misses)))


def _try(test: Test, lookup: Lookup, scope: Scope) -> Decision | None:
    """Decide one test, or return None if that is not yet possible."""
    try:
        wanted = _wanted_bounds(test, lookup, scope) if test.wanted.entries else _wanted_texts(test, lookup)
        actual = lookup(test.reference)
    except NotYetKnown:
        return None
    except Unresolvable as error:
        raise test.error(str(error)) from None
    values = [actual] if isinstance(actual, str) else [str(item) for item in actual] or [""]
    seen = f"{test.reference} is {', '.join(values) or 'empty'}"
    if isinstance(wanted, dict):
        if wanted.get("set", bool(actual)) != bool(actual):
            return Decision(False, seen)
        miss = next(filter(None, (_outside(test, value, wanted) for value in values)), "")
        return Decision(not miss, f"{seen}, {miss}" if miss else seen)
    is_flag = test.reference.endswith(".found") and actual in _TRUTHS
    for text in wanted:
        if message := _impossible(test.reference, text, scope, is_flag=is_flag):
            raise PlanError.at(test.wanted.position, message)
    # Ranges come last, so that `[latest, ">=2.9"]` holds for `latest` in either order.
    if any(_matches(test, value, text) for text in sorted(wanted, key=scalars.looks_like_range) for value in values):
        return Decision(True, seen)
    return Decision(False, f"{seen}, not {' or '.join(text or 'empty' for text in wanted) or 'in an empty list'}")


def _outside(test: Test, value: str, bounds: dict[str, Any]) -> str:
    """Say how a value misses `version`, `min` or `max`, if it does."""
    if "version" in bounds and not _in_range(test, value, bounds["version"]):
        return f"not {bounds['version']}"
    if "min" not in bounds and "max" not in bounds:
        return ""
    if not value.strip():
        return "not a number"
    if (number := scalars.as_number(value.strip())) is None:
        advice = 'for a version write {version: ">=…"}' if _is_version(test, value) else "`min` and `max` need one"
        raise test.error(f"{test.reference} is {value}, which is not a number; {advice}")
    if number < bounds.get("min", number):
        return f"below the minimum of {bounds['min']}"
    return f"above the maximum of {bounds['max']}" if number > bounds.get("max", number) else ""


def _matches(test: Test, value: str, wanted: str) -> bool:
    if scalars.looks_like_range(wanted):
        if _may_be_misread(test, value.strip(), wanted):
            raise test.error(
                f"{test.reference} is {value}, and '{wanted}' may compare numbers or versions, as which 0.15 is above "
                f'0.9; write {{min: …}} or {{max: …}} for a number, or {{version: "{wanted}"}}'
            )
        return _in_range(test, value, wanted)
    if value.lower() in _TRUTHS or wanted.lower() in _TRUTHS:
        value, wanted = scalars.as_flag(value) or value, scalars.as_flag(wanted) or wanted
    elif test.reference == "gpu.arch":
        value, wanted = value.lower(), wanted.lower()
    return value == wanted or fnmatchcase(value, wanted)


def _in_range(test: Test, value: str, wanted: str) -> bool:
    """Return whether a version is in a range. What is empty is in none, and other text has no answer."""
    if value.strip() and not scalars.in_range(value, ">=0"):
        raise test.error(
            f"{test.reference} is {value}, which '{wanted}' cannot be compared with; "
            f"rule that value out first, or list it beside the range"
        )
    return scalars.in_range(value, wanted)


def _is_version(test: Test, value: str) -> bool:
    return bool(_NAMES_A_VERSION.search(test.reference) or _ONLY_A_VERSION.match(value))


def _may_be_misread(test: Test, value: str, wanted: str) -> bool:
    """Return whether a bare range, which compares versions, may be meant for numbers and then answer otherwise."""
    limits = _as_limits(wanted)
    if not limits or _is_version(test, value):
        return False
    if _NAMES_A_PRODUCT.search(test.reference) and all(limit >= 1 for _, limit in limits):
        return False
    with_unit = _NUMBER_AND_UNIT.fullmatch(value)
    number = scalars.as_number(with_unit[1] if with_unit else value)
    if number is None:
        return value[:1].isdigit()  # as in 1,050, of which a version is the 1
    if all(_COMPARISONS[sign](number, limit) for sign, limit in limits) != scalars.in_range(value, wanted):
        return True
    # A value from outside the plan can be 0.95 tonight and 0.15 tomorrow.
    is_fixed = test.reference.startswith(("vars.", "matrix."))
    return not is_fixed and bool(number % 1) and any(limit % 1 for _, limit in limits)


def _as_limits(wanted: str) -> Sequence[tuple[str, float]]:
    """Read a range as comparisons with numbers. Return none for a range that only fits versions, such as >=2.9.0."""
    limits = []
    for clause in wanted.replace(" ", "").split(","):
        sign = clause.rstrip("0123456789.*")
        if sign not in _COMPARISONS or (limit := scalars.as_number(clause.removeprefix(sign))) is None:
            return ()
        limits.append((sign, limit))
    return limits


def _wanted_bounds(test: Test, lookup: Lookup, scope: Scope) -> dict[str, Any]:
    if scope.is_flag(test.reference):
        raise test.error(f"{test.reference} is true or false, so write {{{test.reference}: true}} or false")
    bounds: dict[str, Any] = convert(test.wanted, BOUNDS, lookup).known()
    if _NAMES_A_VERSION.search(test.reference) and any(bounds.get(key, 0) % 1 for key in ("min", "max")):
        raise test.error(f'{test.reference} is a version, and as a number 3.10 is below 3.9; write {{version: ">=…"}}')
    if "min" in bounds and bounds["min"] > bounds.get("max", bounds["min"]):
        raise test.error("`min` is above `max`, so no number fits")
    return bounds


def _wanted_texts(test: Test, lookup: Lookup) -> list[str]:
    texts = convert(test.wanted, _TEXTS, lookup).known()
    # Here a blank is the empty text, where elsewhere it is an empty list.
    return [""] if not texts and convert(test.wanted, ANYTHING, lookup).value == "" else list(texts)


def _impossible(reference: str, wanted: str, scope: Scope, *, is_flag: bool = False) -> str | None:
    """Say why the reference can never have this value, if it cannot."""
    possible = {"os": SYSTEMS, "backend": scope.backends, "run.status": ("passed", "failed")}.get(reference)
    if is_flag or scope.is_flag(reference):
        if not scalars.as_flag(wanted) and not _any_matches(_TRUTHS, wanted):
            return f"{reference} is true or false, and never '{wanted}'"
    elif scalars.looks_like_range(wanted):
        if not scalars.is_version_range(wanted) or reference in _NEVER_A_VERSION:
            return (
                f"'{wanted}' is not a version range that {reference} can be in; "
                "for a number write {min: …} or {max: …}, and to negate, use `unless`"
            )
    elif possible and not _any_matches(possible, wanted):
        return f"{reference} is never '{wanted}'{suggest(wanted, possible)}"
    elif reference == "gpu.count" and not wanted.isdigit():
        return f"gpu.count is never '{wanted}'; give a number, or a range such as '>=2'"
    return None


def _pointless(reference: str, wanted: str, scope: Scope) -> str | None:
    """Say why a test for this literal always has the same answer. From a var, `*` may be meant as "no filter"."""
    if set(wanted) == {"*"} and reference not in _NEVER_EMPTY:
        return f"'*' also matches an empty or unset {reference}; for \"is set\", write {{set: true}}"
    choices = binding.choices if (binding := scope.binding(reference)) else ()
    is_text = wanted and not scalars.looks_like_range(wanted) and not scalars.as_flag(wanted)
    if choices and is_text and not _any_matches(choices, wanted):
        return f"{reference} is never '{wanted}'{suggest(wanted, filter(None, choices))}"
    return None


def _any_matches(values: Sequence[str], wanted: str) -> bool:
    return any(value == wanted or fnmatchcase(value, wanted) for value in values)
