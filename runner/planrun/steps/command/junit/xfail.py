"""The tests that a plan expects to fail."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from planrun.plan.fields import TEXT, field, one_or_more, record
from planrun.results import ChildCase, Status

_CONDITION = {"x-condition": True}
_ENTRY = {
    **record(
        "A glob, or globs with a condition and a reason.",
        {"pattern": "*test_fp8*", "when": {"gpu.arch": "gfx11*"}, "reason": "no FP8 on RDNA 3"},
        {
            "pattern": one_or_more("Globs for a test's name, or for CLASSNAME.NAME.", ["*test_fp8*"], TEXT, minItems=1),
            "when": field(["object", "array"], "Expect it only where this holds.", {"backend": "rocm"}, **_CONDITION),
            "unless": field(["object", "array"], "Do not expect it where this holds.", {"os": "linux"}, **_CONDITION),
            "reason": field("string", "Why it fails.", "no FP8 on RDNA 3"),
            "flaky": field("boolean", "It may pass too.", True),
        },
        required=["pattern"],
    ),
    "type": ["object", "string"],
}
_FILE = {"type": "array", "items": _ENTRY, "x-expected": "a list of expected failures, each after '- '"}
XFAIL_KEYS = {
    "xfail": one_or_more("Tests that are expected to fail. One that passes is red.", ["*test_fp8*"], _ENTRY),
    "xfail_files": one_or_more(
        "YAML files, each a list like `xfail`, relative to the plan. They all add to it.",
        ["known-failures.yaml"],
        {**TEXT, "x-file": _FILE},
    ),
}


class _ExpectedTest(NamedTuple):
    pattern: str
    reason: str
    flaky: bool


class _Globs:
    """Many globs in one tree, so that a name is read once however many they are. Brackets are plain text."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._edges: dict[tuple[int, str], int] = {}  # the root is 0
        self._stars: set[int] = set()
        self._ends: dict[int, list[tuple[int, str]]] = defaultdict(list)
        for order, pattern in enumerate(patterns):
            node = 0
            for letter in pattern:
                if letter != "*" or node not in self._stars:
                    node = self._edges.setdefault((node, letter), len(self._edges) + 1)
                if letter == "*":
                    self._stars.add(node)
            self._ends[node].append((order, pattern))
        self._start = self._with_stars({0})
        self._after = lru_cache(1 << 16)(self._step)

    def matching(self, *names: str) -> list[str]:
        """Return the globs that match any of the names, in the order in which they were given."""
        found: set[tuple[int, str]] = set()
        for name in names if self._edges else ():
            for node in reduce(self._after, name, self._start):
                found.update(self._ends.get(node, ()))
        return [pattern for _, pattern in sorted(found)]

    def _step(self, nodes: frozenset[int], letter: str) -> frozenset[int]:
        reached = {self._edges[node, edge] for node in nodes for edge in (letter, "?") if (node, edge) in self._edges}
        return self._with_stars(reached | (nodes & self._stars))

    def _with_stars(self, nodes: set[int]) -> frozenset[int]:
        return frozenset(nodes | {self._edges[node, "*"] for node in nodes if (node, "*") in self._edges})


class ExpectedFailures:
    """The entries of `xfail` and of its files that apply on this machine."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._entries: dict[str, list[_ExpectedTest]] = defaultdict(list)
        for layer in (options.get("xfail", ()), *options.get("xfail_files", ())):
            for entry in _applying(layer):
                self._entries[entry.pattern].append(entry)
        self._globs = _Globs(pattern for pattern in self._entries if "*" in pattern or "?" in pattern)
        self._matched: set[str] = set()

    def judged(self, short_name: str, case: ChildCase) -> ChildCase:
        """Return the case with its status changed to xfailed or xpassed, if an entry matches it."""
        patterns = self._patterns_for(short_name, case.name)
        self._matched.update(patterns)
        entries = [entry for pattern in patterns for entry in self._entries[pattern]]
        if entries and case.status is Status.FAILED:
            return replace(case, status=Status.XFAILED, message=f"{entries[0].reason} ({case.message})")
        if entries and case.status is Status.PASSED and not any(entry.flaky for entry in entries):
            message = f"passed, but was expected to fail: {entries[0].reason}"
            return replace(case, status=Status.XPASSED, message=message)
        return case

    def unmatched(self) -> list[str]:
        """Return the patterns that no case so far has matched."""
        return [pattern for pattern in self._entries if pattern not in self._matched]

    def _patterns_for(self, short_name: str, full_name: str) -> list[str]:
        exact = [name for name in (full_name, short_name) if name in self._entries]
        return exact + self._globs.matching(short_name, full_name)


def _applying(declarations: Iterable[Any]) -> Iterable[_ExpectedTest]:
    for declared in declarations:
        keys: Mapping[str, Any] = {"pattern": [declared]} if isinstance(declared, str) else declared
        if keys.get("when", True) and not keys.get("unless", False):
            for pattern in keys["pattern"]:
                yield _ExpectedTest(pattern, keys.get("reason") or f"declared by {pattern}", keys.get("flaky", False))
