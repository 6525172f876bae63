"""bash scripts. A value becomes `${V+"$V"}`, which is one literal word both bare and in double quotes."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from planrun.errors import StepError
from planrun.host.environment import Environment
from planrun.host.shells import CANNOT_FOLLOW, BrokenScript, Launch, ShellScript, fresh, value_variable, value_variables
from planrun.host.shells.bash.dry_read import syntax_faults
from planrun.host.shells.bash.quoting import quotes_around_values

_CHECKED, _LAST_COMMAND = (Path(__file__).with_name(name) for name in ("checked.sh", "last_command.sh"))
# Without one of these, `set -e` sees every failure.
_MAY_HIDE_A_FAILURE = re.compile(
    r"(?<![<>])&(?!>)|\|\||[`!]|[$<>(]\(|\$\[|\[\s|\$\{(?!PLANRUN_)|\b(if|while|until|declare|readonly|shopt)\s|\]="
)
# Where bash takes a variable's content for arithmetic or for a name, it runs the command in `a[$(command)]`.
_EVALUATES_VARIABLES = re.compile(
    r"""\(\((?![^A-Za-z_$()]*\)\)) | \$\[ | \$\{(!|\#?\w+(\[[^@*]|:[^-+=?])) | \]\+?=[^=] | >&\s*[^\s\d-]
      | \s-(eq|ne|lt|le|gt|ge)\s | (\[|test|printf|!|&&|\|\|)\s+-v | \b(declare|let|local|read|typeset|unset)\s""",
    re.VERBOSE,
)
_SUBSCRIPT_OR_ARRAY = re.compile(r"\w\[|^[(\[]")
_SUBSTITUTION = re.compile(r"\$[({]|`|[<>]\(")
_STOPS_READING = re.compile(r"\|\s*(head\b|[ef]?grep\b[^|\n]*\s(-\w*[qml]|--quiet|--max-count))")
_SIGPIPE_CODE = 141


def check(texts: Sequence[str]) -> None:
    quotes_around_values(texts)


def prepare(script: ShellScript) -> Launch:
    text = rendered(script.texts)
    if any(map(_holds_command, script.values)) and _EVALUATES_VARIABLES.search("value".join(script.texts)):
        raise StepError("a value is like `a[$(command)]`, which bash could run where this script evaluates a variable")
    file, record, variables = script.folder / "script.sh", None, value_variables(script.values)
    sourced, body = [], text
    if script.checked and (fault := syntax_faults([text], script.env).get(text)):
        raise fault
    if script.checked and (body := _with_checks(text, may_detach=script.may_detach)) != text:
        record = fresh(script.folder / "script.failures")
        variables["PLANRUN_RECORD"] = record.as_posix()
        sourced.append(_CHECKED)
    if script.mark:
        variables["PLANRUN_MARK"] = script.mark.as_posix()
        sourced.append(_LAST_COMMAND)
    opening = "".join(f"source {shlex.quote(each.as_posix())}; " for each in sourced)  # lines keep their numbers
    file.write_bytes((opening + body).encode("utf-8", "surrogateescape") + b"\n")
    stricter = ["-O", "inherit_errexit"] if script.checked else []
    argv = ["bash", "--noprofile", "--norc", "-eo", "pipefail", *stricter, file.as_posix()]
    return Launch(argv, variables, record=record, remark=partial(_remark, text))


def faults(scripts: Collection[tuple[str, bool]], env: Environment) -> Iterator[tuple[tuple[str, bool], BrokenScript]]:
    """Yield why scripts cannot be run with checks. Each comes with whether it may leave a job running."""
    unreadable = syntax_faults([text for text, _ in scripts], env)
    rewritten = {}
    for script in scripts:
        try:
            if script[0] in unreadable:
                raise unreadable[script[0]]
            rewritten[script] = _with_checks(script[0], may_detach=script[1])
        except BrokenScript as fault:
            yield script, fault
    garbled = syntax_faults(rewritten.values(), env)
    for script, text in rewritten.items():
        if text in garbled:
            yield script, BrokenScript(CANNOT_FOLLOW, garbled[text].line)


def _with_checks(text: str, *, may_detach: bool) -> str:
    if not _MAY_HIDE_A_FAILURE.search(text):
        return text
    from planrun.host.shells.bash.checks import with_checks  # the parser, only for a script that needs it

    return with_checks(text, may_detach=may_detach)


def rendered(texts: Sequence[str]) -> str:
    """Return the script as bash gets it. Single quotes are closed before a value, and opened again after it."""
    if len(texts) == 1:
        return texts[0]
    parts = [texts[0]]
    for index, quote in enumerate(quotes_around_values(texts)):
        variable = value_variable(index)
        parts += [quote[-1:], f'${{{variable}+"${variable}"}}', quote, texts[index + 1]]
    return "".join(parts)


def with_assignments(texts: Sequence[str], values: Sequence[str]) -> str:
    assignments = [f"{value_variable(index)}={shlex.quote(value)}" for index, value in enumerate(values)]
    return "\n".join([*assignments, rendered(texts)])


def _holds_command(value: str) -> bool:
    opening = _SUBSCRIPT_OR_ARRAY.search(value)
    if not opening:
        return False
    closing = value.rfind(")" if opening[0] == "(" else "]")
    return bool(_SUBSTITUTION.search(value, opening.end(), max(closing, value.rfind("]"))))


def _remark(script: str, code: int, output: str) -> str:
    if not _STOPS_READING.search(script) or (code != _SIGPIPE_CODE and "Broken pipe" not in output):
        return ""
    return (
        "`grep -q` and `head` stop reading early, which fails the command before the `|`; "
        "write `| grep PATTERN >/dev/null` or `| sed -n 1,10p`, or use `expect.stdout`"
    )
