"""The right kernels, and the mutants that the rules make of them.

A mutant is a fault if some legal input of the check's shape and types, with any strides that the function takes,
changes its result by more than rounding on some schedule of a GPU. So races and stray accesses count. equivalents.yaml
lists the others. That table is model-labelled, and covers only the sample, so a new sample needs new labels.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from benchmarks.mutation.rules import RULES

HERE = Path(__file__).parent
SEED = 0
MOST_OF_A_RULE = 13  # in each language; swapped operators would otherwise be most of the sample
_NOT_CODE = re.compile(r'\s*(#|//|"""|@)')


@dataclass(frozen=True)
class Case:
    """A right kernel or a mutant, with its check."""

    kernel: str  # the id of the right kernel's check
    kind: str
    check: dict[str, Any]
    source: str
    rule: str = ""
    change: str = ""  # the line, with {old => new} in it, and #2 if an earlier line reads the same

    @property
    def id(self) -> str:
        return f"{self.kernel} {self.rule} {self.change}".strip()

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{SEED} {self.id}".encode()).hexdigest()[:12]

    def write(self, folder: Path) -> Path:
        """Write the source into a folder of its own inside this one."""
        path = folder / self.digest / str(self.check["file"])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.source, encoding="utf-8")
        return path


def right_kernels() -> list[Case]:
    folder = HERE / "kernels"
    steps = yaml.safe_load((folder / "plan.yaml").read_bytes())["checks"]
    return [
        Case(step["id"], kind, step[kind], (folder / step[kind]["file"]).read_text(encoding="utf-8"))
        for step in steps
        for kind in RULES
        if kind in step
    ]


def equivalents() -> dict[str, str]:
    """Return each equivalent mutant's reason, by its id."""
    table = yaml.safe_load((HERE / "equivalents.yaml").read_bytes())
    return {mutant: reason for reason, mutants in table.items() for mutant in mutants}


def faults() -> list[Case]:
    left_out = equivalents()
    return [mutant for mutant in sample() if mutant.id not in left_out]


def sample() -> list[Case]:
    """Choose among the mutants by a hash of their ids, so that an edit to one kernel moves few of the others."""
    mutants = {mutant.source: mutant for kernel in right_kernels() for mutant in _mutants_of(kernel)}
    taken: Counter[tuple[str, str]] = Counter()
    chosen = []
    for mutant in sorted(mutants.values(), key=lambda mutant: mutant.digest):
        taken[mutant.kind, mutant.rule] += 1
        if taken[mutant.kind, mutant.rule] <= MOST_OF_A_RULE:
            chosen.append(mutant)
    return sorted(chosen, key=lambda mutant: mutant.id)


def _mutants_of(kernel: Case) -> Iterator[Case]:
    lines = kernel.source.split("\n")
    seen: Counter[str] = Counter()
    for number, line in enumerate(lines):
        for rule, before, old, new, after in _edits(kernel.kind, line):
            source = "\n".join([*lines[:number], before + new + after, *lines[number + 1 :]])
            if "__half" in new:
                source = f"#include <cuda_fp16.h>\n{source}"
            change = " ".join(f"{before}{{{old} => {new}}}{after}".split())
            seen[change] += 1
            yield replace(kernel, source=source, rule=rule, change=change + f" #{seen[change]}" * (seen[change] > 1))


def _edits(kind: str, line: str) -> Iterator[tuple[str, str, str, str, str]]:
    """Yield each rule that matches the line, with the text before, the old text, the new text and the text after."""
    if _NOT_CODE.match(line):
        return
    for rule, edits in RULES[kind].items():
        for pattern, replacement in edits:
            for match in re.finditer(pattern, line):
                new = match.expand(replacement) if isinstance(replacement, str) else replacement(match)
                yield rule, line[: match.start()], match[0], new, line[match.end() :]
