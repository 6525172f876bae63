"""Moves the `nn.Module`s of a `function`'s source to where it computes, and names their parameters."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from ..judge.reference import State, widened


class Modules(State):
    """The modules among a source's names. They rest on `device`, with `dtype` in place of float32.

    Its plain tensors, such as a table, stay as they are except for a reference.
    """

    def __init__(self, names: dict[str, Any], device: torch.device, dtype: torch.dtype) -> None:
        self._names, self._device = names, device
        self.named = {name: each for name, each in names.items() if isinstance(each, torch.nn.Module)}
        self._values = [
            (
                layer,
                name,
                tensor.detach().to("cpu", dtype if tensor.dtype == torch.float32 else tensor.dtype, copy=True),
            )
            for layer in dict.fromkeys(layer for each in self.named.values() for layer in each.modules())
            for name, tensor in (*layer.named_parameters(recurse=False), *layer.named_buffers(recurse=False))
        ]
        self._place(device, None)
        parameters = (each for module in self.named.values() for each in module.parameters())
        self.dtypes = [each.dtype for each in parameters if each.is_floating_point()]

    @contextlib.contextmanager
    def placed(
        self, device: torch.device, least: torch.dtype | None
    ) -> Iterator[list[tuple[torch.Tensor, torch.dtype]]]:
        """Hold the tensors on a device for a reference. Before and after, the modules get their first values back."""
        plain = {name: each for name, each in self._names.items() if type(each) is torch.Tensor}
        self._names.update({name: widened(each, least).to(device, copy=True) for name, each in plain.items()})
        self._place(device, least)
        try:
            tensors = [(getattr(layer, name), value) for layer, name, value in self._values]
            yield [(placed, value.dtype) for placed, value in tensors if value.is_floating_point()]
        finally:
            self._names.update(plain)
            self._place(self._device, None)

    @contextlib.contextmanager
    def naming_parameters(self) -> Iterator[dict[torch.Tensor, str]]:
        """Name the parameters of these modules, and of any that is called in the block, such as a copy."""
        names: dict[torch.Tensor, str] = {}

        def add(prefix: str, module: torch.nn.Module) -> None:
            for name, parameter in module.named_parameters(prefix):
                names.setdefault(parameter, name)

        def on_call(module: torch.nn.Module, arguments: Any) -> None:
            if not torch.compiler.is_compiling():
                add(type(module).__name__, module)

        for prefix, module in self.named.items():
            add(prefix, module)
        with torch.nn.modules.module.register_module_forward_pre_hook(on_call) if names else contextlib.nullcontext():
            yield names

    def _place(self, device: torch.device, least: torch.dtype | None) -> None:
        for layer, name, value in self._values:
            getattr(layer, name).data = widened(value, least).to(device, copy=True)
