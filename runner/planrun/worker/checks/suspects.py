"""Finds a check that proves nothing, since zeros, a constant or a copy of an input would pass all of its cases."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

import torch

from ..judge.precision import wide
from ..judge.reference import Reference, exactly, joined
from ..protocol import NotPassed, TaskError
from .experiment import Experiment

_SAMPLED = 1 << 16
_ZEROS, _CONSTANT, _NOTHING = "zeros", "a constant", "if nothing ran"


class Suspects:
    """The idle answers that every case so far would have passed, for each tensor that is judged."""

    def __init__(self, first: Experiment) -> None:
        self._first = first
        self._constants = {name: _middle(tensor) for name, tensor in first.actual.items()}
        self._left = {name: set(dict(self._answers(first, name))) for name in first.actual}
        self.clear(first)

    def clear(self, passed: Experiment) -> None:
        """Drop those that this case tells from the right answer."""
        for name, left in self._left.items() if all(self._left.values()) else ():
            answers = dict(self._answers(passed, name)) if name in passed.actual else {}
            left &= {words for words in left & answers.keys() if passed.judge.would_pass(name, answers[words])}

    def refuse_if_any_is_left(self, references: Sequence[Reference]) -> None:
        """End a check in which no tensor proves anything, unless such an answer is the very job, as for a copy."""
        if not self._left or not all(self._left.values()):
            return
        idle = [(name, min(left)) for name, left in self._left.items() if not self._is_the_job(name, references)]
        remedy = "Choose inputs whose right answer is far from that, or a tighter tolerance."
        if all(_NOTHING in left for left in self._left.values()):
            raise TaskError("`equals` holds before the launch, so this check would pass if nothing ran", remedy=remedy)
        if idle:
            name, words = idle[0]
            words = _ZEROS if _ZEROS in self._left[name] else words.replace(_NOTHING, "its old value")
            raise TaskError(f"{words} would pass for {name}, so this check proves nothing", remedy=remedy)

    def _answers(self, experiment: Experiment, name: str) -> Iterator[tuple[str, torch.Tensor]]:
        actual = experiment.actual[name]
        yield _ZEROS, torch.zeros_like(actual)
        if self._first.actual[name].numel() > 1:
            yield _CONSTANT, self._constants[name].expand(actual.shape)
        for each in experiment.arguments:
            if each.is_tensor and not each.is_output and each.value.numel() == actual.numel():
                words = _NOTHING if name in (each.name, each.alias_of) else f"a copy of {each.name}"
                yield words, each.value.reshape(actual.shape).to(actual.dtype)

    def _is_the_job(self, name: str, references: Sequence[Reference]) -> bool:
        """Return whether the reference gives exactly such an answer for any data."""
        values = {each.name: each.value for each in self._first.named}
        inputs = [each.name for each in self._first.arguments if each.is_tensor and each.value.is_floating_point()]
        values.update((each, (torch.randn(values[each].shape) * 3).to(values[each].dtype)) for each in inputs)
        with contextlib.suppress(NotPassed):
            expected = wide(
                joined(part for each in references for part in exactly(each, values).values())[name]
            ).flatten()
            tensors = [wide(each).flatten() for each in values.values() if isinstance(each, torch.Tensor)]
            same = [wide(self._first.judge.expected[name]).flatten(), *tensors]
            return any(torch.equal(expected, each.to(expected.dtype)) for each in same)
        return False


def _middle(tensor: torch.Tensor) -> torch.Tensor:
    values = wide(tensor.flatten()[:: tensor.numel() // _SAMPLED + 1])
    return (values.mean() if tensor.is_complex() else values.median()).to(tensor.dtype)
