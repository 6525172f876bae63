"""Computes the gradients of a function's floating inputs and parameters, from a random upstream gradient."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

from ..arguments import Argument, evaluate
from ..device import delay
from ..judge.reference import Tensors, parts_of
from ..protocol import Task, TaskError, TaskFailed
from ..search.cases import GRADIENTS, STREAM, Case
from .modules import Modules

Function = Callable[[Mapping[str, Any]], Any]  # of the arguments by name

# With the fills' own seed, the upstream gradient would be a copy of the first argument.
SEED_OFFSET = 0x9E3779B9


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

    def __init__(self, task: Task, modules: Modules, case: Case, arguments: Sequence[Argument]) -> None:
        inputs = {
            each.name: each.value.dtype
            for each in arguments
            if each.is_tensor and each.value.is_floating_point() and not each.is_output
        }
        self._modules, self._variation, self._inputs = modules, case.variation, list(inputs)
        # Round the upstream gradient to the narrowest input type, so that float64 gets the very same numbers.
        dtypes = {*inputs.values(), getattr(torch, task.settings.get("dtype", "float32"))}
        self._rounded_to = next((each for each in (torch.bfloat16, torch.float16) if each in dtypes), torch.float32)
        self._generator = torch.Generator().manual_seed(case.seed + SEED_OFFSET)
        self._upstream: dict[str, torch.Tensor] = {}  # for each part of the reference's result that has a gradient
        self._placed: dict[tuple[str, torch.device, torch.dtype], torch.Tensor] = {}
        self._reached: dict[str, torch.Size] = {}  # the inputs and parameters to which the reference gives a gradient
        task.note(upstream={"seed": case.seed + SEED_OFFSET, "dtype": str(self._rounded_to)})

    def of_reference(self, function: Function, values: Mapping[str, Any], *, is_own: bool) -> dict[str, Any]:
        """Return the result and each `NAME.grad`. `is_own` means that the reference is the code under test itself."""
        result, leaves, parameters = self._forward(function, values)
        parts = {label: part for label, part in labelled("result", result) if part.requires_grad}
        if is_own and (names := custom_backwards(parts.values())):
            raise TaskError(
                f"the backward of {names[0]} is written by hand, so with no `equals` it would be its own reference",
                remedy="Give `equals` an expression for `result` that torch can differentiate by itself. "
                "To compare the GPU's code with the CPU's and no more, repeat the call there.",
            )
        for label, part in parts.items():
            if label not in self._upstream or self._upstream[label].shape != part.shape:
                self._upstream[label] = random_gradient(part, self._generator, self._rounded_to)
                self._placed.clear()
        gradients = self._backward(parts, leaves | parameters, is_call=False) if parts else {}
        self._reached = {name: gradient.shape for name, gradient in gradients.items() if gradient is not None}
        leaves.update((name, each) for name, each in parameters.items() if name in self._reached)
        if not self._reached:
            raise TaskError("the reference has no gradient for any argument, so `backward` has nothing to compare")
        return {"result": result, **_named(gradients, leaves)}

    def of_call(self, function: Function, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the result and each `NAME.grad`, or fail if it lacks a gradient that the reference has."""
        result, leaves, parameters = self._forward(function, values)
        leaves.update(self._counterparts(parameters, result))
        parts = dict(labelled("result", result))
        if any(label not in parts or parts[label].shape != each.shape for label, each in self._upstream.items()):
            return {"result": result, **_named({}, leaves)}  # the comparison will say how the result is wrong
        if detached := [label for label in self._upstream if not parts[label].requires_grad]:
            raise TaskFailed(
                f"{detached[0]} is detached, so no gradient can flow back from it",
                remedy="A kernel that autograd does not know needs a torch.autograd.Function with a `backward`.",
            )
        gradients = self._backward({label: parts[label] for label in self._upstream}, leaves, is_call=True)
        if missing := [name for name in self._reached if gradients.get(name) is None]:
            remedy = "" if missing[0] in self._inputs else "To leave a module out, call `requires_grad_(False)` on it."
            raise TaskFailed(f"{missing[0]} gets no gradient, though the reference gives it one", remedy=remedy)
        return {"result": result, **_named(gradients, leaves)}

    def _forward(self, function: Function, values: Mapping[str, Any]) -> tuple[Any, Tensors, Tensors]:
        """Return the result, the leaves that stand for the inputs, and the parameters that it may depend on."""
        leaves = {name: values[name].detach().requires_grad_() for name in self._inputs}
        # autograd forbids changing a leaf in place. Copying each onto itself makes a non-leaf in the same memory.
        attached = {name: leaf.detach().copy_(leaf) for name, leaf in leaves.items()}
        with self._modules.naming_parameters() as names:
            result = function({**values, **attached})
        return result, leaves, {name: parameter for parameter, name in names.items() if parameter.requires_grad}

    def _counterparts(self, parameters: Tensors, result: Any) -> Tensors:
        """Find the call's parameter for each of the reference's: the same, or its namesake in another module."""
        nodes = _nodes(part for _, part in labelled("result", result)) if parameters else []
        used = {getattr(node, "variable", None) for node in nodes}
        found = {name: each for name, each in parameters.items() if each in used}
        namesakes = {
            (name.partition(".")[2], each.shape): each for name, each in found.items() if name not in self._reached
        }
        wanted = {name: shape for name, shape in self._reached.items() if name not in self._inputs}
        paired = {
            name: found.get(name, namesakes.get((name.partition(".")[2], shape))) for name, shape in wanted.items()
        }
        return {name: each for name, each in paired.items() if each is not None}

    def _backward(self, parts: Tensors, leaves: Tensors, *, is_call: bool) -> dict[str, Any]:
        upstream = []
        for label, part in parts.items():
            key = (label, part.device, part.dtype)
            if key not in self._placed:
                self._placed[key] = self._upstream[label].to(part.device, part.dtype)
            if is_call and self._variation == STREAM:
                delay(part.device)
            gradient = self._placed[key].clone()  # some kernels write their gradient over it
            if self._variation in GRADIENTS and gradient.dim():
                gradient = evaluate(GRADIENTS[self._variation].expression.format("it"), {"it": gradient})
            upstream.append(gradient)
        return differentiate(list(parts.values()), upstream, leaves)


def differentiate(parts: Sequence[torch.Tensor], upstream: Sequence[torch.Tensor], leaves: Tensors) -> dict[str, Any]:
    """Return the gradient of each leaf, or None for one on which no part depends."""
    gradients = torch.autograd.grad([_Upstream.apply(upstream, *parts)], list(leaves.values()), allow_unused=True)
    return dict(zip(leaves, gradients, strict=True))


def random_gradient(part: torch.Tensor, generator: torch.Generator, rounded_to: torch.dtype) -> torch.Tensor:
    dtype = torch.complex64 if part.is_complex() else torch.float32
    upstream = torch.randn(part.shape, dtype=dtype, device="cpu", generator=generator)
    return upstream if part.is_complex() else upstream.to(rounded_to)


def labelled(name: str, value: Any) -> Iterator[tuple[str, torch.Tensor]]:
    """Yield each tensor in a nested value, with its name for messages, such as `result[1]`."""
    if isinstance(value, torch.Tensor):
        yield name, value
    for label, part in parts_of(name, value).items():
        yield from labelled(label, part)


def custom_backwards(tensors: Iterable[torch.Tensor]) -> list[str]:
    """Name the hand-written autograd functions, in Python or C++, in these tensors' backward pass."""
    kind = torch.autograd.function.BackwardCFunction
    names = [node.name() for node in _nodes(tensors) if isinstance(node, kind) or "CppNode" in node.name()]
    return [name for each in names if (name := each.removesuffix("Backward")) != _Upstream.__name__]


def _nodes(tensors: Iterable[torch.Tensor]) -> list[Any]:
    waiting = [tensor.grad_fn for tensor in tensors]
    nodes: dict[Any, None] = {}
    while waiting:
        if (node := waiting.pop()) is not None and node not in nodes:
            nodes[node] = None
            waiting.extend(following for following, _ in node.next_functions)
    return list(nodes)


def _named(gradients: Mapping[str, torch.Tensor | None], leaves: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Name each input's gradient. A missing one becomes zeros, so that an unexpected gradient is a mismatch."""
    return {
        f"{name}.grad": torch.zeros_like(leaf) if gradients.get(name) is None else gradients[name]
        for name, leaf in leaves.items()
    }
