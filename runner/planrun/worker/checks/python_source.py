"""Loads a `function`'s source, evaluates expressions over its names, and finds the user's line in an error."""

from __future__ import annotations

import contextlib
import difflib
import math
import os
import sys
import traceback
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import SkipTest

import torch

from ..protocol import Task, TaskError, TaskSkipped, describe
from .inline_extensions import InlineExtensions

_MODULE = "planrun_function"


class PythonSource:
    """A task's `file` and `code`, in that order, as one module. With neither, it is empty."""

    def __init__(self, task: Task) -> None:
        self._task, self._settings = task, task.settings
        self._module = types.ModuleType(_MODULE)
        self._code = Path(task.scratch, f"{_MODULE}.py")  # Triton reads a kernel's source from its file
        self._code.write_text(task.settings.get("code", ""), encoding="utf-8")
        self._path = Path(task.settings.get("file", self._code))
        try:
            self._texts = {path: path.read_bytes() for path in (self._path, self._code)}
        except OSError as error:
            raise TaskError(f"cannot read {self._path}: {error.strerror}") from None
        self.text = b"".join(self._texts.values())

    @contextlib.contextmanager
    def loaded(self, device: torch.device) -> Iterator[None]:
        """Run the source as a module, which may import the modules in its folder. The block holds the whole check."""
        self._extensions = InlineExtensions(self._task, device, self.text, self._is_own)
        with self._extensions.building():
            self._load()
            yield

    @property
    def names(self) -> dict[str, Any]:
        """What the source has defined."""
        return vars(self._module)

    def _load(self) -> None:
        vars(self._module).update(__file__=str(self._path), torch=torch, math=math)
        sys.modules[_MODULE] = self._module
        if self.text:
            sys.path.insert(0, self._settings["folder"])
        sys.argv = [str(self._path)]
        try:
            for path, text in self._texts.items():
                exec(compile(text, str(path), "exec", dont_inherit=True), vars(self._module))
        except SkipTest as reason:
            raise TaskSkipped(str(reason)) from None
        except BaseException as error:
            traceback.print_exc()
            remedy = "Install it in an earlier `pip` step." if isinstance(error, ModuleNotFoundError) else ""
            raise TaskError(f"{self._title(path)} does not load: {self.explain(error)}", remedy=remedy) from None

    def function(self, expression: str, names: Sequence[str]) -> Callable[[Mapping[str, Any]], Any]:
        """Make an expression a function of the values of these names."""
        code = compile(f"lambda {', '.join(names)}: (\n{expression}\n)", "<expression>", "eval", dont_inherit=True)
        evaluate = eval(code, vars(self._module))

        def call(values: Mapping[str, Any]) -> Any:
            try:
                with self._extensions.showing_launches():
                    return evaluate(*(values[name] for name in names))
            except SkipTest as reason:
                raise TaskSkipped(str(reason)) from None

        return call

    def explain(self, error: BaseException) -> str:
        """Describe an exception with the user's innermost line. If a library wrapped it, describe its cause."""
        chain = [error]
        while (cause := chain[-1].__cause__) and cause not in chain and not self._raised_by_user(chain[-1]):
            chain.append(cause)
        text = _without_location(chain[-1])
        places = [place for each in chain for place in self._places(each)]
        if places:
            path, line = places[-1]
            text += f" ({self._title(path)}, line {line})"
        if isinstance(error, NameError) and error.name:
            names = [*vars(self._module), *(argument["name"] for argument in self._settings.get("args", ()))]
            text += "".join(f"; did you mean {name!r}?" for name in difflib.get_close_matches(error.name, names, n=1))
        return text

    def _raised_by_user(self, error: BaseException) -> bool:
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
        return bool(files) and self._is_own(files[-1])

    def _is_own(self, file: str) -> bool:
        return Path(file) in self._texts or os.path.dirname(file) == self._settings["folder"]

    def _places(self, error: BaseException) -> Iterator[tuple[Path, int]]:
        """Yield the user's lines in an exception's traceback, outermost first."""
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            places.append((error.filename, error.lineno))
        for name, line in places:
            if self._is_own(name):
                yield Path(name), line
        # A Triton compile error has no frame in the kernel. It carries the kernel's text and a syntax node.
        kernel, offset = getattr(error, "src", None), getattr(getattr(error, "node", None), "lineno", None)
        if isinstance(kernel, str) and offset:
            for path, text in self._texts.items():
                before, found, _ = text.partition(kernel.partition("\n")[0].encode())
                if found:
                    yield path, before.count(b"\n") + offset

    def _title(self, path: Path) -> str:
        return "`code`" if path == self._code else path.name


def _without_location(error: BaseException) -> str:
    """Describe an exception, without the file and line that a compiler puts into its message."""
    if isinstance(error, SyntaxError):
        return f"{type(error).__name__}: {error.msg}"
    if words := getattr(error, "error_message", None):  # Triton's
        return str(words).partition("\n")[0]
    return describe(error)
