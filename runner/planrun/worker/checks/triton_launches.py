"""Watches a call's Triton launches, and chooses their configuration in place of the autotuner."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .jit_compilers import once_imported

_TF32_DOT = re.compile(r"tt\.dot .*inputPrecision = tf32 .*?: tensor<[\dx]+xf32")


class TritonLaunches:
    """The launches of one call. With a `configuration`, each autotuned kernel takes that one, counting round."""

    def __init__(self, configuration: int | None) -> None:
        self._configuration = configuration
        self.configurations = 0  # the most that any kernel has
        self.chosen = ""  # in words
        self.uses_tf32 = False  # `tl.dot` does by default, for float32

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:

            def wrap(module: str, name: str, wrapper: Callable[..., Any]) -> None:
                kind = getattr(sys.modules[module], name)
                stack.callback(setattr, kind, "run", run := kind.run)
                kind.run = lambda kernel, *args, **kwargs: wrapper(run, kernel, args, kwargs)

            for module, name, wrapper in (
                ("triton.runtime.autotuner", "Autotuner", self._tune),
                ("triton.runtime.jit", "JITFunction", self._launch),
            ):
                stack.enter_context(once_imported(module, functools.partial(wrap, module, name, wrapper)))
            yield

    def _tune(self, run: Callable[..., Any], tuner: Any, args: Any, kwargs: Any) -> Any:
        tuner.nargs, declared = dict(zip(tuner.arg_names, args, strict=False)), tuner.configs
        configs = list(tuner.prune_configs(kwargs)) if len(declared) > 1 else declared
        self.configurations = max(self.configurations, len(configs))
        if self._configuration is not None and len(declared) > 1:
            tuner.configs = [config := configs[self._configuration % len(configs)]]
            options = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
            self.chosen = f"{tuner.base_fn.__name__}[{', '.join(f'{key}={value}' for key, value in options.items())}]"
        try:
            return run(tuner, *args, **kwargs)
        finally:
            tuner.configs = declared

    def _launch(self, run: Callable[..., Any], kernel: Any, args: Any, kwargs: Any) -> Any:
        compiled = run(kernel, *args, **kwargs)
        self.uses_tf32 |= _has_tf32_dot(getattr(compiled, "asm", {}).get("ttir", ""))
        return compiled


@functools.cache
def _has_tf32_dot(code: str) -> bool:
    return bool(_TF32_DOT.search(code))
