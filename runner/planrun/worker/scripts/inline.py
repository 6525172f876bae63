"""`python inline.py SCRIPT DEADLINE`: run a `python` step's code as `__main__`."""

from __future__ import annotations

import ast
import contextlib
import faulthandler
import importlib.machinery
import importlib.util
import os
import re
import sys
import time
import traceback
import types
from typing import Any

_PLACEHOLDER = re.compile(r"__(PLANRUN_VALUE_\d+)__")
_DUMP_BEFORE_DEADLINE_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 4e6  # that Windows takes
_SPAWNED_MAIN = "planrun_step"
_NUMBER_OR_FLAG = re.compile(r"true|false|[-+]?[0-9.]+(e[-+]?[0-9]+)?", re.IGNORECASE)


def _beside(name: str) -> Any:
    """Import a module of this folder, which is not on the script's sys.path."""
    spec: Any = importlib.util.spec_from_file_location(name, os.path.join(os.path.dirname(__file__), f"{name}.py"))
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


class _Compared(str):
    """The text of a `${{ }}` reference in a comparison. It raises against a number, where a str is silently unequal."""

    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        if hasattr(other, "__float__") and not isinstance(other, str):
            raise TypeError(f"a reference is a str, so {str(self)!r} never equals {other!r}; write `int(${{{{ … }}}})`")
        return str(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other


def _compared(value: object) -> object:
    return _Compared(value) if type(value) is str and _NUMBER_OR_FLAG.fullmatch(value) else value


class _Values(ast.NodeTransformer):
    """Replaces each placeholder with the value of its `${{ }}` reference."""

    def __init__(self, tree: ast.Module) -> None:
        stored = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
        self._names: set[str] = set()  # variables that are assigned once, to a reference
        for node in ast.walk(tree):
            if isinstance(node, ast.Assign) and self._is_reference(node.value):
                names = (target.id for target in node.targets if isinstance(target, ast.Name))
                self._names.update(name for name in names if stored.count(name) == 1)

    def _is_reference(self, node: ast.expr) -> bool:
        text = node.id if isinstance(node, ast.Name) else node.value if isinstance(node, ast.Constant) else None
        return isinstance(text, str) and bool(
            _PLACEHOLDER.fullmatch(text) or (isinstance(node, ast.Name) and text in self._names)
        )

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        sides = [node.left, *node.comparators]
        is_open = any(not isinstance(side, ast.Constant) and not self._is_reference(side) for side in sides)
        if is_open and not any(isinstance(op, (ast.Is, ast.IsNot)) for op in node.ops):
            for index, side in enumerate(sides):
                if self._is_reference(side):
                    call = ast.Call(ast.Name("__planrun_compared__", ast.Load()), [side], [])
                    sides[index] = ast.fix_missing_locations(ast.copy_location(call, side))
            node.left, *node.comparators = sides
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        found = _PLACEHOLDER.fullmatch(node.id)
        return ast.copy_location(ast.Constant(os.environ.get(found[1], "")), node) if found else node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, str):
            node.value = _PLACEHOLDER.sub(lambda found: os.environ.get(found[1], ""), node.value)
        return node


def _mark_last_statement(tree: ast.Module, mark: str) -> None:
    """Create the file `mark` just before the last statement, unless that is a loop or calls the script's functions."""
    body = tree.body
    while body and isinstance(body[-1], (ast.If, ast.With)):
        body = getattr(body[-1], "orelse", None) or body[-1].body
    if not body or not isinstance(body[-1], (ast.Expr, ast.Raise)):
        return
    functions = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    if any(isinstance(node, ast.Name) and node.id in functions for node in ast.walk(body[-1])):
        return
    body[-1:-1] = ast.parse(f"__planrun_mark__({mark!a})").body


def _make_mark(mark: str) -> None:
    """Write the mark until its time stamp ticks, so that any report from an earlier statement is older than it."""
    times = set()
    for _ in range(100):
        with open(mark, "wb") as file:
            times.add(os.fstat(file.fileno()).st_mtime_ns)
        if len(times) > 1:
            return
        time.sleep(0.02)


def _unmark_unless_a_program_failed(mark: str, ending: BaseException) -> None:
    """Remove the mark if the script itself chose its exit code, by an exception or by a message for `sys.exit`."""
    is_code = isinstance(ending, SystemExit) and isinstance(ending.code, int)
    if mark and not is_code and type(ending).__name__ != "CalledProcessError":
        with contextlib.suppress(OSError):
            os.remove(mark)


def _run(script: str, namespace: dict[str, object]) -> None:
    mark = os.environ.pop("PLANRUN_MARK", "")
    with open(script, encoding="utf-8") as file:
        tree = ast.parse(file.read(), script)
    tree = _Values(tree).visit(tree)
    namespace["__planrun_compared__"] = _compared
    if mark:
        namespace["__planrun_mark__"] = _make_mark
        _mark_last_statement(tree, mark)
    try:
        # Whatever PYTHONOPTIMIZE an ancestor has set, the step's own `assert`s are its verdict.
        exec(compile(tree, script, "exec", dont_inherit=True, optimize=0), namespace)
    except BaseException as ending:
        _unmark_unless_a_program_failed(mark, ending)
        raise


def _run_spawned(script: str, namespace: dict[str, object]) -> None:
    _beside("hidden_failures").FailureMonitor(script).watch()
    _run(script, namespace)


def _redirect_spawned_children(script: str, module: types.ModuleType) -> None:
    """Give multiprocessing a main module for its children. The script's own file has placeholders, not values."""
    folder = os.path.join(os.path.dirname(script), "spawn")
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, f"{_SPAWNED_MAIN}.py"), "w", encoding="ascii") as file:
        file.write(
            f"__file__ = {script!a}\n__import__('runpy').run_path({__file__!a})['_run_spawned'](__file__, globals())\n"
        )
    sys.path.append(folder)
    module.__spec__ = importlib.machinery.ModuleSpec(_SPAWNED_MAIN, None)


def _prepare(deadline: float) -> None:
    # As with `python -c`, modules in the working folder can be imported, and none from this one.
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = ["", *(entry for entry in sys.path if os.path.realpath(entry) != here)]
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    faulthandler.enable()
    if deadline:
        left = min(deadline - time.time(), _LONGEST_WAIT_SECONDS)
        faulthandler.dump_traceback_later(max(0.1, left - _DUMP_BEFORE_DEADLINE_SECONDS))
    if sys.platform == "win32":
        for folder in filter(None, os.environ.get("PLANRUN_DLL_PATH", "").split(os.pathsep)):
            with contextlib.suppress(FileNotFoundError):
                os.add_dll_directory(folder)


def main() -> None:
    script, deadline = sys.argv[1:]
    sys.argv = [script]
    _prepare(float(deadline))
    module = types.ModuleType("__main__")
    module.__file__ = script
    _redirect_spawned_children(script, module)
    sys.modules["planrun_inline"], sys.modules["__main__"] = sys.modules["__main__"], module
    hidden_failures = _beside("hidden_failures")
    monitor = hidden_failures.FailureMonitor(script)
    monitor.watch()
    try:
        _run(script, module.__dict__)
    except SystemExit as ending:
        monitor.code = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        if monitor.code == 1:  # record the exit, or a traceback that the script printed would pass for the cause
            with contextlib.suppress(OSError), open(f"{script}.exit", "w", encoding="utf-8", errors="replace") as file:
                file.write("" if isinstance(ending.code, int) else f"SystemExit: {ending.code}")
        raise
    except Exception as error:
        monitor.code = 1
        traceback.print_exception(type(error), error, hidden_failures.frames_from(script, error.__traceback__))
        sys.exit(1)


if __name__ == "__main__":
    main()
