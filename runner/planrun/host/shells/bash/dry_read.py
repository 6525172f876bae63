"""Asking `bash -n` whether it can read scripts to their end, many in one process."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterable, Sequence

from planrun.host.environment import Environment
from planrun.host.shells import BrokenScript
from planrun.text import decode_output

_SECONDS = 120
_VALUE = re.compile(r'\$\{\w+\+"\$\w+"\}')
_ONLY_WORDS = re.compile(rf"""({_VALUE.pattern}|[-\w ./,:@%+]|(?<=\w)=(?=[\w$]))*\n?""")
_KEYWORD = re.compile(r"\s*(case|do|done|elif|else|esac|fi|for|function|if|in|local|select|then|until|while)\b")
_COMPLAINT = re.compile(r"line (\d+): (?:warning: )?(here-document |)(?:at line (\d+) )?(.*)")
_END = '"planrun: read to the end"'

_known: dict[tuple[str, str], BrokenScript | None] = {}  # by bash and script, so that a step need not ask again


def _has_syntax(script: str) -> bool:
    """Return whether a script is more than one command of plain words."""
    return not _ONLY_WORDS.fullmatch(script) or bool(_KEYWORD.match(script))


def syntax_faults(scripts: Iterable[str], env: Environment) -> dict[str, BrokenScript]:
    """Return, for each script that bash cannot read to its end, why not. Without bash there are none."""
    scripts = [script for script in scripts if _has_syntax(script)]
    if not scripts or not (bash := env.which("bash")):
        return {}
    if unknown := [script for script in dict.fromkeys(scripts) if (bash, script) not in _known]:
        _parse(bash, unknown, env)
    return {script: fault for script in scripts if (fault := _known.get((bash, script)))}


def _parse(bash: str, scripts: Sequence[str], env: Environment) -> None:
    """Have bash parse the scripts together, and each half again if that fails.

    After some faults `bash -n` exits with 0. So a $"text" follows each script, which -D prints if bash gets there.
    """
    form = "%s\n\n: $%s\n" if len(scripts) == 1 else "{ :\n%s\n\n}\n: $%s\n"
    try:
        parsed = subprocess.run(
            [bash, "--norc", "-n", "-D", "-O", "extglob"],
            input="".join(form % (script, _END) for script in scripts).encode("utf-8", "replace"),
            env=env.updated({"LC_ALL": "C", "BASH_ENV": ""}).as_dict(),
            capture_output=True,
            timeout=_SECONDS,
        )
        is_whole = parsed.returncode == 0 and decode_output(parsed.stdout).count(_END) == len(scripts)
    except (OSError, subprocess.TimeoutExpired):
        is_whole = True  # the step will say what is wrong with this bash
    if is_whole:
        _known.update({(bash, script): None for script in scripts})
    elif len(scripts) > 1:
        _parse(bash, scripts[: len(scripts) // 2], env)
        _parse(bash, scripts[len(scripts) // 2 :], env)
    elif complaint := _COMPLAINT.search(decode_output(parsed.stderr)):
        line = min(int(complaint[3] or complaint[1]), scripts[0].rstrip().count("\n") + 1)
        _known[bash, scripts[0]] = BrokenScript(f"bash -n: {complaint[2]}{complaint[4].strip()}", line)
