"""Computes a function's gradients with respect to its floating inputs, from a random upstream gradient."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

from ..arguments import Argument
from ..protocol import Task, TaskError, TaskFailed

# With the fills' own seed, the upstream gradient would be a copy of the first argument.
_SEED_OFFSET = 0x9E3779B9


class _Upstream(torch.autograd.Function):  # type: ignore[misc]
    """A dummy loss that sends given gradients back. Passing them as `grad_outputs` imports SymPy, which is slow."""

    @staticmethod
    def forward(context: Any, upstream: Sequence[torch.Tensor], *parts: torch.Tensor) -> torch.Tensor:
        context.upstream = upstream
        return torch.empty((), device=parts[0].device)

    @staticmethod
    def backward(context: Any, unused: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return None, *context.upstream


class Gradients:
    """Differentiates a reference and the code under test with one upstream gradient. Call `of_reference` first."""

    def __init__(self, task: Task, arguments: Sequence[Argument]) -> None:
        inputs = {
            each.name: each.value.dtype
            for each in arguments
            if each.is_tensor and each.value.is_floating_point() and not each.is_output
        }
        self._task, self._inputs = task, list(inputs)
        # Round the upstream gradient to the narrowest input type, so that float64 gets the very same numbers.
        self._rounded_to = next(
            (each for each in (torch.bfloat16, torch.float16) if each in inputs.values()), torch.float32
        )
        self._generator = torch.Generator()
        self._upstream: dict[str, torch.Tensor] = {}  # for each part of the reference's result that has a gradient
        self._placed: dict[tuple[str, torch.device, torch.dtype], torch.Tensor] = {}
        self._reached: set[str] = set()  # the inputs to which the reference gives a gradient
        self.reseed(task.settings["seed"])

    def reseed(self, seed: int) -> None:
        """Draw the next upstream gradient from this seed, and note it for the reproducer."""
        self._generator.manual_seed(seed + _SEED_OFFSET)
        self._upstream.clear()
        self._task.note(upstream={"seed": seed + _SEED_OFFSET, "dtype": str(self._rounded_to)})

    def of_reference(self, function: Callable[..., Any], values: Mapping[str, Any], *, is_own: bool) -> dict[str, Any]:
        """Return the result and each `NAME.grad`. `is_own` means that the reference is the code under test itself."""
        result, leaves = self._forward(function, values)
        parts = {label: part for label, part in labelled("result", result) if part.requires_grad}
        if is_own and (names := custom_backwards(parts.values())):
            raise TaskError(
                f"the backward of {names[0]} is written by hand, so with no `equals` it would be its own reference",
                remedy="Give `equals` an expression for `result` that torch can differentiate by itself. "
                "To compare the GPU's code with the CPU's and no more, repeat the call there.",
            )
        for label, part in parts.items():
            if label not in self._upstream or self._upstream[label].shape != part.shape:
                self._upstream[label] = self._random_like(part)
                self._placed.clear()
        gradients = self._backward(parts, leaves) if parts else {}
        self._reached = {name for name, gradient in gradients.items() if gradient is not None}
        if not self._reached:
            raise TaskError("the reference has no gradient for any argument, so `backward` has nothing to compare")
        return {"result": result, **_named(gradients, leaves)}

    def of_call(self, function: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the result and each `NAME.grad`, or fail if it lacks a gradient that the reference has."""
        result, leaves = self._forward(function, values)
        parts = dict(labelled("result", result))
        if any(label not in parts or parts[label].shape != each.shape for label, each in self._upstream.items()):
            return {"result": result, **_named({}, leaves)}  # the comparison will say how the result is wrong
        if detached := [label for label in self._upstream if not parts[label].requires_grad]:
            raise TaskFailed(
                f"{detached[0]} is detached, so no gradient can flow back from it",
                remedy="A kernel that autograd does not know needs a torch.autograd.Function with a `backward`.",
            )
        gradients = self._backward({label: parts[label] for label in self._upstream}, leaves)
        if missing := [name for name in self._inputs if name in self._reached and gradients[name] is None]:
            raise TaskFailed(f"{missing[0]} gets no gradient, though the reference gives it one")
        return {"result": result, **_named(gradients, leaves)}

    def _forward(self, function: Callable[..., Any], values: Mapping[str, Any]) -> tuple[Any, dict[str, torch.Tensor]]:
        leaves = {name: values[name].detach().requires_grad_() for name in self._inputs}
        # autograd forbids changing a leaf in place. Copying each onto itself makes a non-leaf in the same memory.
        attached = {name: leaf.detach().copy_(leaf) for name, leaf in leaves.items()}
        return function(*{**values, **attached}.values()), leaves

    def _backward(self, parts: Mapping[str, torch.Tensor], leaves: Mapping[str, torch.Tensor]) -> dict[str, Any]:
        upstream = []
        for label, part in parts.items():
            key = (label, part.device, part.dtype)
            if key not in self._placed:
                self._placed[key] = self._upstream[label].to(part.device, part.dtype)
            upstream.append(self._placed[key].clone())  # some kernels write their gradient over it
        loss = _Upstream.apply(upstream, *parts.values())
        gradients = torch.autograd.grad([loss], list(leaves.values()), allow_unused=True)
        return dict(zip(leaves, gradients, strict=True))

    def _random_like(self, part: torch.Tensor) -> torch.Tensor:
        dtype = torch.complex64 if part.is_complex() else torch.float32
        upstream = torch.randn(part.shape, dtype=dtype, device="cpu", generator=self._generator)
        return upstream if part.is_complex() else upstream.to(self._rounded_to)


def labelled(name: str, value: Any) -> Iterator[tuple[str, torch.Tensor]]:
    """Yield each tensor in a nested value, with its name for messages, such as `result[1]`."""
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, (tuple, list)):
        for index, item in enumerate(value):
            yield from labelled(f"{name}[{index}]", item)


def custom_backwards(tensors: Iterable[torch.Tensor]) -> list[str]:
    """Name the hand-written autograd functions, in Python or C++, in these tensors' backward pass."""
    waiting = [tensor.grad_fn for tensor in tensors]
    nodes = {}
    while waiting:
        if (node := waiting.pop()) is not None and node not in nodes:
            nodes[node] = isinstance(node, torch.autograd.function.BackwardCFunction) or "CppNode" in node.name()
            waiting.extend(following for following, _ in node.next_functions)
    names = [node.name().removesuffix("Backward") for node, is_custom in nodes.items() if is_custom]
    return [name for name in names if name != _Upstream.__name__]


def _named(gradients: Mapping[str, torch.Tensor | None], leaves: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Name each input's gradient. A missing one becomes zeros, so that an unexpected gradient is a mismatch."""
    return {
        f"{name}.grad": torch.zeros_like(leaf) if gradients.get(name) is None else gradients[name]
        for name, leaf in leaves.items()
    }
