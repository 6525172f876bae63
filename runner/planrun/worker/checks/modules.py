"""Moves the `nn.Module`s of a `function`'s source to where it computes, and names their parameters."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from ..judge.reference import widened


class Modules:
    """The modules among a source's names. They rest on `device`, with `dtype` in place of float32."""

    def __init__(self, names: Mapping[str, Any], device: torch.device, dtype: torch.dtype) -> None:
        self._device = device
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

    @contextlib.contextmanager
    def placed(self, device: torch.device, least: torch.dtype | None) -> Iterator[None]:
        """Hold the modules on a device for a reference, widened. Before and after, they get their first values back."""
        self._place(device, least)
        try:
            yield
        finally:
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
