"""Telling code whose lines YAML ran together from one long command that was folded on purpose."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

_KEEP_APART = "write `|` after the key to keep the lines apart"
_SWALLOWED = f"that makes it part of a comment, so {_KEEP_APART}"
_REFERENCE = re.compile(r"\$\{\{.*?\}\}")
_QUOTED = re.compile(r""""(\\.|[^"\\])*"|'[^']*'""")
_COMMENTS = {
    "shell": re.compile(r"(^|[\s;])#|(^|&)[\s@]*(rem\s|::)", re.IGNORECASE),
    "python": re.compile("#"),
    "c++": re.compile(r"//|^#"),  # a directive takes the rest of its line too
}
_LINE_CONTINUATION = re.compile(r"\s[\\^`]$")
_LEFT_OPEN = re.compile(r"([&|;,({=<>]|(^|\s)(then|do|else|in|-m|--))$|\bfor \w+ in [^;]*$|=\([^)]*$")
_CARRIES_ON = re.compile(r"[-+&|;,)}]|\d?[<>]|/\w[^/\s]*(\s|$)")  # the last is a switch on Windows
_ASSIGNMENTS = re.compile(r"^(\w+=\S*(\s+|$))*")

# Under `>`. What a command's shape says of the words that may follow it:
_HAS_ALL_ARGUMENTS = re.compile(
    r"""(cd|pushd|exit|sleep|set|export|unset)(\s+(/d|[-+]\w+))*\s+\S+ | (source|\.|call)\s+\S+ | set(\s+[-+]\w+)+
    | true | false | pwd | popd | wait | fi | done | esac | \[.*\] | test\ (-[a-z]\ \S+|\S+\ (!?=|-[a-z]{2})\ \S+)
    | .*\sinstall\s(-\S+\s)*\.(\[\S*\])? | [^<>]*\s(\d?>>?\s*[^\s>]+\s*)+""",
    re.VERBOSE,
)
_TAKES_NAMES = re.compile(r"\s(install|uninstall|download|add|create)(\s|$)")
_TAKES_A_COMMAND = re.compile(
    r"(\S*/)?(\w*(run|exec|prof)|\w\S*(launch|sanitizer)\S*|launch\S*|profile|rocprof\S+|ncu|env|sudo|time(out)?|ssh|numactl|taskset)"
)
_AWAITS_VALUE = re.compile(r"(\s([-+][a-zA-Z]|--[-\w]+)|^(ba)?sh)$")
_PRINTS = re.compile(r"(echo|Write-(Host|Output))\s+\S")
_BUILDS = re.compile(r"(make|ninja|cmake --build|\./\S+)(\s|$)")
# And what a line's shape says of it:
_NAMES = re.compile(r"(\w([-\w\[\],+]|\.\d)*([<>=~!]=?\S+)?(\s+|$))+")
_PROSE = re.compile(r"\w[\w,.:]*( \w[\w,.:!]*)+")
_PROGRAM = re.compile(
    r"(\S*/)?(python[\d.]*(\.exe)?|(ba)?sh|(py|c)test|c?make|(torch|mpi|s)run|echo|true|false)|\./\S*\.sh"
)
_SHELLS_OWN = re.compile(
    r"""(cd|pushd|source)\ [^-] | (exit|popd|fi|done)(\ \d+)?$ | export\ \w+= | set\ ([-+]|\w+=)
    | (if|for|while|\[\[?|!)\ .*[];)] | test\ (-[a-z]\ \S+$|\S+\ (!?=|-[a-z]{2})\ ) | \$(env:)?\w+\ *=""",
    re.VERBOSE,
)
_CMDLET = re.compile(r"[A-Z][a-z]+-[A-Z][a-z]\w+(\s|$)")


def folding_fault(source: str, code: str, language: str, *, on_purpose: bool) -> tuple[int, str] | None:
    """Return the first line, counted from 0, that YAML must not join to the one before it, and why.

    `source` is the scalar as it was typed, and `code` what YAML made of it. `>` and a YAML writer fold `on_purpose`.
    """
    stand_in = partial(_stand_in, sigil="" if language == "python" else "$")
    lines, code = _REFERENCE.sub(stand_in, source).split("\n"), _REFERENCE.sub(stand_in, code)
    loses_statements = language == "python" and _statements(textwrap.dedent("\n".join(lines))) > _statements(code)
    for number, before in _folds(lines, code):
        line, comment = lines[number].strip(), _COMMENTS[language]
        joined = _QUOTED.sub("text", " ".join(before))
        outside_quotes = re.split("""['"]""", joined)[0]
        if comment.search(outside_quotes) and (language == "c++" or not comment.match(line)):
            fault = _SWALLOWED if language != "c++" else f"that hides it from the compiler, so {_KEEP_APART}"
        elif language in ("python", "c++"):
            fault = _KEEP_APART if loses_statements and line[0] not in "+-*" else ""
        else:
            fault = _shell_fault(joined, line, on_purpose) if outside_quotes == joined else ""
        if fault:
            return number, f"YAML joins this line to the one before it; {fault}"
    return None


def _stand_in(reference: re.Match[str], sigil: str) -> str:
    name = re.sub(r"\W", "_", reference[0][3:-2].strip())
    return name if name == "python" else f"{sigil}_{name}"


def _folds(lines: Sequence[str], code: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the number of each line that was joined to others, and those others."""
    before: list[str] = []
    for number, line in enumerate(map(str.strip, lines)):
        if line and before and f"{before[-1].split()[-1]} {line.split()[0]}" in code:
            yield number, before[-50:]
            before.append(line)
        else:
            before = [line] if line else []


def _statements(code: str) -> int:
    try:
        return sum(isinstance(node, ast.stmt) for node in ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return 0


def _shell_fault(joined: str, line: str, on_purpose: bool) -> str:
    if _LINE_CONTINUATION.search(joined):
        return f"drop the '{joined[-1]}' there, or {_KEEP_APART}"
    if _LEFT_OPEN.search(joined) or _CARRIES_ON.match(line) or _COMMENTS["shell"].match(line):
        return ""
    last = re.split(r"&&|[;|]", joined)[-1].strip()
    command = _ASSIGNMENTS.sub("", last)
    if not command:  # `A=1 echo $A` does not see the variable
        is_unseen = any(re.search(rf"\$\{{?{name}\b", line) for name in re.findall(r"(\w+)=", last))
        return f"the variable is then not set in it, so {_KEEP_APART}" if is_unseen else ""
    becomes = f"that makes it arguments of `{command.split()[0]}`"
    if _is_another_command(command, line) or (_CMDLET.match(line) and _CMDLET.match(command)):
        return f"{becomes}, so {_KEEP_APART}; if they are one command, move this line's first word up a line"
    if on_purpose or (command.endswith(" -c") and line[0] in "'\""):
        return ""
    return f"{becomes}; {_KEEP_APART}, or `>` if they are one command"


def _is_another_command(command: str, line: str) -> bool:
    """Return whether `line` has the shape of a command, and `command` does not evidently take one, or a value."""
    line = _ASSIGNMENTS.sub("", _QUOTED.sub("''", line))
    if not re.match(r"[\w./\\\[!$]", line):
        return False
    words, (first, *arguments) = command.split(), line.split()
    is_program = bool(_PROGRAM.fullmatch(first))
    if _HAS_ALL_ARGUMENTS.fullmatch(command):
        return is_program or not re.fullmatch(r"\w+\d\d", line)  # a script that is sourced may take `intel64`
    if _TAKES_NAMES.search(command) and _NAMES.fullmatch(line) and "install" not in arguments:
        return False
    if first == words[0] or _SHELLS_OWN.match(line):
        return True
    if _AWAITS_VALUE.search(command) and all(word[0] == "-" for word in arguments):
        return False
    if _PRINTS.match(command) and not is_program:
        is_prose = len(words) > 4 and _PROSE.fullmatch(line)
        return any(word[0] != "$" for word in arguments) if first[0] == "$" else not is_prose
    if re.fullmatch(r"\./[^.]+(\.py)?", first) and "/" not in first[2:]:  # a program or a file
        is_program = bool(_BUILDS.match(command)) or first[2:] in words
    return is_program and not _takes_a_command(words)


def _takes_a_command(words: Sequence[str]) -> bool:
    """Return whether there is a launcher, such as `srun` or `docker run`, that has no command yet."""
    for before, word in reversed(list(pairwise(["", *words]))):
        if _TAKES_A_COMMAND.fullmatch(word):
            return words[0] != "echo"
        if word.endswith((".py", ".sh")) or (_PROGRAM.fullmatch(word) and not before.startswith("-")):
            break
    return False
