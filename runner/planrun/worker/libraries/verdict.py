"""Runs one case of an operator, and says how it ended."""

from __future__ import annotations

import contextlib
import re
import traceback
from collections.abc import Callable
from typing import Any

import torch

from ..device import XPU_FALLBACK, is_alive
from ..judge.mismatch import Mismatch
from ..judge.verdict import Judge
from ..protocol import TaskError, TaskSkipped, describe
from ..search.operators import OperatorCase
from .calling import Call, Results
from .journal import INVALID, LEFT_OUT, NO_MEMORY, RAISED, REFUSED, RIGHT, WRONG, Outcome

_OUT_OF_MEMORY = re.compile(r"out of memory|ALLOC_FAILED|OUT_OF_(DEVICE_MEMORY|RESOURCES)|can't allocate", re.I)
# An error that says what the operator does not take. A library's bare status code does not.
_CLEAR_REFUSAL = re.compile(
    r"not (yet |currently )?(support|implement)|n't support|unsupported|only support|supported only|must fit"
    r"|too (large|big)|32.?bit|INT_MAX|exceed|at most|(less|smaller|fewer) than",
    re.I,
)
_ANY_FINITE = {"rtol": 0.0, "atol": 1e300}
_WIDEST_GRID = 65_535
_GRID_TOO_LARGE = re.compile(r"error: invalid (configuration )?argument")


def run_case(call: Call, note: Callable[[dict[str, Any]], None]) -> Outcome:
    """Before the call, which may crash, `note` gets what a reproducer needs."""
    try:
        judge = call.judge()
    except (TaskError, TaskSkipped) as reason:
        return Outcome(REFUSED if isinstance(reason, TaskSkipped) else LEFT_OUT, str(reason))
    if any(each.is_complex() for each in judge.expected.values()):
        return Outcome(INVALID, "its result is complex, so put it into `torch.view_as_real`")
    note(call.noted())
    try:
        results = call.on_the_device(judge.expected)
    except TaskError as error:
        return Outcome(INVALID, str(error))
    except Exception as error:
        return _ending_of(error, call.case, has_survived=is_alive(call.device))
    faults = _faults(judge, results)
    is_near = any(tensor.is_floating_point() and tensor.isfinite().all() for tensor, _ in faults.values())
    if is_near and "atol" not in call.operator.keys:
        # A kernel may round what it keeps of its arguments. And near zero, its errors go by its result's usual size.
        with contextlib.suppress(TaskError):
            judge = call.judge(call.usual().judge())
            integers = {name: each for name, each in faults.items() if not each[0].is_floating_point()}
            faults = _faults(judge, results) | integers
    return _wrong(call, judge, faults) if faults else Outcome(RIGHT)


def _faults(judge: Judge, results: Results) -> dict[str, tuple[torch.Tensor, Mismatch]]:
    return {name: (each, found) for name, each in results if (found := judge.find_fault(name, each))}


def _wrong(call: Call, judge: Judge, faults: dict[str, tuple[torch.Tensor, Mismatch]]) -> Outcome:
    where = ""
    if call.repeated:
        expected = judge.expected
        with contextlib.suppress(RuntimeError):  # a reference may need float64 as the default type
            if any(not _is_close(each, expected[name]) for name, each in call.twice_in_float64(expected)):
                return Outcome(
                    INVALID, f"its result does not repeat along {' and '.join(call.repeated)}, as `repeats` says"
                )
        where = f"in a repeat of {' and '.join(f'{size} of its {name}' for name, size in call.repeated.items())}, "
    (name, (tensor, first)), *_ = faults.items()
    summaries = [where + mismatch.summary for _, mismatch in faults.values()]
    tolerance = judge.as_two_numbers(name, tensor) if tensor.isfinite().all() else _ANY_FINITE
    noted = {"wrong": {"name": name, **tolerance}, "others": summaries[1:]}
    return Outcome(WRONG, summaries[0], "\n".join([first.details, *summaries[1:]]), noted)


def _is_close(ours: torch.Tensor, theirs: torch.Tensor) -> bool:
    """Compare loosely, since a reference may end in a cast."""
    return ours.shape == theirs.shape and bool((ours.double() - theirs.double()).norm() <= theirs.double().norm() / 100)


def _ending_of(error: Exception, case: OperatorCase, *, has_survived: bool) -> Outcome:
    words = describe(error)
    if isinstance(error, TaskSkipped):
        return Outcome(REFUSED, str(error))
    if XPU_FALLBACK in words:
        return Outcome(REFUSED, "this torch computes it on the CPU")
    if has_survived and _OUT_OF_MEMORY.search(words):
        return Outcome(NO_MEMORY, "the card lacks the memory" + " with the gradients" * case.backward)
    if has_survived and isinstance(error, (RuntimeError, ValueError)) and _is_refusal(error, case):
        return Outcome(REFUSED, words)
    return Outcome(RAISED, f"it raised {words}", "".join(traceback.format_exception_only(error)), {}, not has_survived)


def _is_refusal(error: Exception, case: OperatorCase) -> bool:
    words = describe(error)
    if case.huge or isinstance(error, NotImplementedError):
        return True
    if max(case.sizes.values(), default=0) > _WIDEST_GRID and _GRID_TOO_LARGE.search(words):
        return True
    return "INTERNAL ASSERT" not in words and bool(case.layouts or _CLEAR_REFUSAL.search(words))
