"""`python`: inline code in the interpreter under test."""

from __future__ import annotations

import ast
import contextlib
import time
from collections.abc import Iterator, Mapping
from typing import Any

from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepError, StepFailed
from planrun.host.interpreter import host_python
from planrun.host.shells import Launch, value_variable, value_variables
from planrun.plan.fields import field
from planrun.plan.references import Script
from planrun.resources import WORKER_DIR
from planrun.steps.command.background import background_problems
from planrun.steps.command.judged_command import OPTIONS, run_and_judge
from planrun.steps.command.junit.suite import last_command_mark
from planrun.steps.command.python_values import mistaken_uses

_INLINE = WORKER_DIR / "scripts" / "inline.py"


def _run(step: StepContext) -> str:
    source = _with_placeholders(step.value)
    if all(line.strip()[:1] in ("", "#") for line in source.split("\n")):
        raise StepError("the code has only comments, so it would test nothing")
    script = step.scratch() / "step.py"
    script.write_text(source, encoding="utf-8", errors="surrogateescape")
    deadline = 0 if "background" in step.options else time.time() + step.seconds_left
    argv = [step.python or host_python(step.env), "-u", str(_INLINE), str(script), str(deadline)]
    values = value_variables(list(map(str, step.value.values)))
    if mark := last_command_mark(step):
        values["PLANRUN_MARK"] = str(mark)
    try:
        return run_and_judge(step, Launch(argv, values), shown_as=_shown(step.value))
    except StepFailed as failure:
        with contextlib.suppress(OSError):  # inline.py writes it if the code calls sys.exit
            failure.exception = script.with_name("step.py.exit").read_text(encoding="utf-8")
        raise


def _shown(code: Script) -> str:
    """Return the code in a form that is safe to paste."""
    if code.is_plain:
        return code.shown().strip()
    assignments = [f"{_placeholder(index)} = {value!r}" for index, value in enumerate(code.values)]
    return "\n".join([*assignments, _with_placeholders(code).strip()])


def _placeholder(index: int) -> str:
    return f"__{value_variable(index)}__"


def _with_placeholders(code: Script) -> str:
    """Put a name in each value's place. inline.py fills them in after parsing, so that none can be read as code."""
    return Script(code.texts, tuple(map(_placeholder, range(len(code.values))))).shown()


def _check(code: Script, options: Mapping[str, Any], os_name: str | None) -> Iterator[str]:
    yield from background_problems(options)
    if not code.values:
        return
    try:
        tree = ast.parse(_with_placeholders(code))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # the interpreter under test may be newer than this one; if not, it will say so
    placeholders = {_placeholder(index): value for index, value in enumerate(code.values)}
    yield from mistaken_uses(tree, placeholders)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Name) and node.value.id in placeholders:
            yield "in Python a reference is a str, never code, so alone on a line it would do nothing"
            return
        if isinstance(node, ast.Name) and node.id in placeholders and isinstance(node.ctx, ast.Load):
            continue
        for _, value in ast.iter_fields(node):
            is_text = isinstance(node, ast.Constant) and isinstance(value, str)
            if not is_text and isinstance(value, (str, bytes)) and any(name in str(value) for name in placeholders):
                yield "in Python a reference stands alone or within a string; put it in `env` and read os.environ"
                return


def _preview(step: StepView) -> Iterator[str]:
    yield f"({step.python}) {step.value.shown()}"


KIND = StepKind(
    "python",
    field(
        "string",
        "Code for the interpreter under test, or else the host's. A reference in it is a str.",
        "import torch; print(torch.__version__)",
        minLength=1,
        **{"x-script": True},
    ),
    _run,
    options=OPTIONS,
    check=_check,
    preview=_preview,
    outputs=(),
)
