"""Counts what each checker caught, and prints the table and the lists."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from benchmarks.mutation.mutants import Case
from planrun.results import Status, StepResult

LEAST_SHARE, LEAST_RATIO = 0.95, 4
_LANGUAGES = {"CUDA": ["kernel"], "Triton": ["function"], "all": ["kernel", "function"]}


class Attempt(NamedTuple):
    """How the baseline's test of one case ended."""

    tolerance: float  # the tightest at which it passes: 0 for the defaults, and infinity for none
    message: str  # at the defaults
    compiles: bool = True


def show(
    cases: Sequence[Case],
    results: Mapping[str, StepResult],
    varied: Mapping[str, StepResult],
    attempts: Mapping[str, Attempt],
) -> None:
    """`varied` are the results with `vary: all`. `attempts` is empty if the baseline was left out."""
    unbuilt = [case for case in cases if case.rule and attempts and not attempts[case.id].compiles]
    right = [case for case in cases if not case.rule]
    faults = [case for case in cases if case.rule and case not in unbuilt]
    # An error catches no fault, but is red for a right kernel.
    caught = [case for case in faults if results[case.id].status is Status.FAILED]
    survivors = [case for case in faults if results[case.id].status is Status.PASSED]
    errors = [case for case in faults if case not in caught and case not in survivors]
    red = [case for case in right if results[case.id].status is not Status.PASSED]

    print("| Checker | Kernels | Faults caught | Share | Right kernels red | Misses, as a multiple of planrun's |")
    print("|---" * 6 + "|")
    _print_rows("planrun", right + faults, caught + red, caught)
    red_varied = [case for case in right if varied[case.id].status is not Status.PASSED]
    caught_varied = [case for case in faults if varied[case.id].status is Status.FAILED]
    _print_rows("planrun, with `vary: all`", right + faults, caught_varied + red_varied, caught)
    is_met = len(caught) >= LEAST_SHARE * len(faults) and not red
    target = f"{LEAST_SHARE:.0%} caught, no right kernel red"
    strict = [case for case in right + faults if attempts and attempts[case.id].tolerance]
    if attempts:
        loose = [case for case in faults if attempts[case.id].tolerance > attempts[case.kernel].tolerance]
        never_right = [case for case in right if math.isinf(attempts[case.id].tolerance)]
        _print_rows("`assert_close`, default tolerances", right + faults, strict, caught)
        _print_rows("`assert_close`, loosened", right + faults, loose + never_right, caught)
        is_met &= len(faults) - len(loose) >= LEAST_RATIO * (len(faults) - len(caught))
        target += f", the loosened baseline missing at least {LEAST_RATIO} times as many"
    print(f"\nTarget: {target}. Met: {'yes' if is_met else 'NO'}.")

    said = {name: f"{result.status.value}: {result.message}" for name, result in results.items()}
    _print_list("Faults that planrun passed", survivors, said)
    _print_list("Faults on which planrun gave no verdict, counted as misses", errors, said)
    _print_list("Right kernels that planrun calls wrong", red, said)
    _print_list("The same with `vary: all`", red_varied, {name: each.message for name, each in varied.items()})
    said = {name: f"needs {attempt.tolerance:g}: {attempt.message}" for name, attempt in attempts.items()}
    _print_list("Right kernels that `assert_close` calls wrong", [case for case in strict if not case.rule], said)
    _print_list("Mutants that do not compile, left out", unbuilt, said)


def _print_rows(checker: str, cases: Sequence[Case], red: Collection[Case], by_planrun: Collection[Case]) -> None:
    for language, kinds in _LANGUAGES.items():
        right = [case in red for case in cases if case.kind in kinds and not case.rule]
        faults = [case for case in cases if case.kind in kinds and case.rule]
        if faults:
            caught = sum(case in red for case in faults)
            misses = sum(case not in by_planrun for case in faults)
            ratio = f"{(len(faults) - caught) / misses:.1f}" if misses else ""
            cells = [f"{caught} of {len(faults)}", f"{caught / len(faults):.1%}", f"{sum(right)} of {len(right)}"]
            print(f"| {checker} | {language} | {' | '.join(cells)} | {ratio} |")


def _print_list(title: str, cases: Sequence[Case], messages: Mapping[str, str]) -> None:
    if cases:
        print(f"\n{title} ({len(cases)}):\n")
        print(*(f"- `{case.id}`: {messages[case.id]}" for case in cases), sep="\n")
