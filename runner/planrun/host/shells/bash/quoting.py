"""Following a bash script just far enough to know whether a value is in single quotes, or would be evaluated."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache

from planrun.host.shells import BrokenScript, UnsafeValue

# A NUL stands for a value, since a plan cannot hold one. A group that is named after a context opens that context.
_EXPANSIONS = r"""(?P<escape>\\.) | \$\$ | (?P<backticks>`) | (?P<substitution>\$\() | (?P<subscript>\$\[)
    | (?P<default>\$\{\w+(:?[-+]|[#%])) | (?P<parameter>\$\{)"""
_WORDS = _EXPANSIONS + r"""| (?P<single>') | (?P<ansi>\$') | (?P<double>") | (?P<comment>(?<![^\s;&|(])\#)"""
_COMMANDS = rf"""{_WORDS} | (?P<arithmetic>(?<=\()\() | (?P<array>=\() | (?P<subshell>\() | (?P<separator>[\n;&|)])
    | <<< | (?P<marker><<(?P<tabs>-?)[ \t]*(?P<word>('[^'\n]*'|"[^"\n]*"|[^\s;&|<>()'"])+))"""
_TEST = r"(?P<numeric>(?<=\s)-(eq|ne|lt|le|gt|ge|v)(?=\s)) | (?P<next_test>&&|\|\|)"
_COMMAND_END = r"(?=[\n;|)]|(?<![<>])&)"
# For each context: what ends it, what else counts in it, and why no value may stand in it.
_CONTEXTS = {
    "script": ("(?!)", _COMMANDS, ""),
    "case": ("(?!)", _COMMANDS, ""),
    "subshell": (r"\)", _COMMANDS, ""),
    "substitution": (r"\)", _COMMANDS, ""),
    "array": (r"\)", _WORDS, ""),
    "test": (r"(?<=[\s)])\]\]", f"{_WORDS} | {_TEST}", ""),
    "comment": (r"(?=\n)", "(?!)", ""),
    "single": ("'", "(?!)", ""),
    "ansi": ("'", r"(?P<escape>\\.)", ""),
    "double": ('"', _EXPANSIONS, ""),
    "document": ("(?!)", _EXPANSIONS, ""),
    "default": (r"\}", _EXPANSIONS + """| (?P<default_quotes>') | (?P<double>")""", ""),
    "default_quotes": ("'", "(?!)", "in single quotes within ${ }"),
    "parameter": (r"\}", _EXPANSIONS + """| (?P<single>') | (?P<double>")""", "in this part of ${ }"),
    "arithmetic": (r"\)", _WORDS + r"| (?P<arithmetic>\()", "in arithmetic"),
    "subscript": (r"\]", _WORDS + r"| (?P<brackets>\[)", "in arithmetic"),
    "brackets": (r"\]", _WORDS + r"| (?P<brackets>\[)", ""),
    "numeric": (r"(?=&&|\|\||(?<=[\s)])\]\])", _WORDS, "in a numeric comparison within [[ ]]"),
    "let": (_COMMAND_END, _WORDS, "in arithmetic"),
    "eval": (_COMMAND_END, _WORDS, "in text that bash evaluates again"),
    "backticks": ("`", r"\\[`\\]", "within backticks"),
    "quoted_document": ("(?!)", "(?!)", "in a quoted here-document"),
}
_COMMAND_START = r"""
    ( [ \t] | \\\n | (if|then|elif|else|while|until|do|time|command|builtin|function\ \w+|[!{]|\w+=\w*)[ \t] )*
    ( (?P<case>case\s) | (?P<esac>esac\b) | (?P<test>\[\[(?=\s)) | (?P<subscript>\w+\[) | (?P<eval>eval[ \t])
    | (?P<let>let[ \t]|(declare|local|typeset)([ \t]+-\w+)*?[ \t]+-\w*i\w*[ \t]) )"""
_QUOTES = {"single": "'", "ansi": "$'"}


def quotes_around_values(texts: Sequence[str]) -> list[str]:
    """Return for each value what opened the single quotes around it, or nothing. Raises UnsafeValue or BrokenScript."""
    return list(_scan("\0".join(texts), ["script"]))


def _scan(script: str, stack: list[str]) -> Iterator[str]:
    at = _start_command(script, 0, stack) if stack == ["script"] else 0
    markers: list[re.Match[str]] = []  # of the here-documents that begin after this line
    tested = False  # a value stands in this part of a [[ ]]
    while token := _tokens(stack[-1]).search(script, at):
        at, found = token.end(), token.lastgroup
        if found == "value":
            tested |= "test" in _refuse_if_evaluated(stack)
            yield _QUOTES.get(stack[-1], "")
        elif "\0" in token[0]:
            raise UnsafeValue("right after a backslash" if found == "escape" else "in a here-document's end marker")
        elif found == "numeric" and tested:
            raise UnsafeValue(_CONTEXTS[found][2])
        elif found == "marker":
            markers.append(token)
        elif found in _CONTEXTS:
            stack.append(found)
        elif found == "end":
            found = "separator" if stack.pop() == "subshell" else found  # as in `f() { …` and `(pattern) …`
        while markers and token[0] == "\n":
            body, context, at = _here_document(markers.pop(0), script, at)
            yield from _scan(body, [*stack, context])
        tested &= found != "next_test" and "test" in stack
        if found in ("separator", "subshell", "substitution"):
            at = _start_command(script, at, stack)


@cache
def _tokens(context: str) -> re.Pattern[str]:
    end, others, _ = _CONTEXTS[context]
    return re.compile(rf"(?P<value>\0) | (?P<end>{end}) | {others}", re.VERBOSE | re.DOTALL)


def _start_command(script: str, at: int, stack: list[str]) -> int:
    """Enter the context that a command's first word opens, if any, and return where to go on."""
    if not (word := re.compile(_COMMAND_START, re.VERBOSE).match(script, at)):
        return at
    [found] = [name for name, text in word.groupdict().items() if text]
    if found != "esac":
        stack.append(found)
    elif stack[-1] == "case":
        stack.pop()
    return word.end()


def _refuse_if_evaluated(stack: list[str]) -> list[str]:
    """Judge the place of a value, and return its contexts within its own command."""
    own = stack[max((depth for depth, context in enumerate(stack) if context == "substitution"), default=0) :]
    for context in stack if "eval" in stack else own:
        if (refusal := _CONTEXTS[context][2]) and stack[-1] != "comment":
            raise UnsafeValue(refusal)
    return own


def _here_document(opener: re.Match[str], script: str, at: int) -> tuple[str, str, int]:
    """Return the body that starts at `at`, its context, and where the script goes on."""
    marker = re.sub(r"""['"\\]""", "", opener["word"])
    indent = r"\t*" if opener["tabs"] else ""
    end = re.compile(rf"^{indent}{re.escape(marker)}($\n?|(?=\)))", re.MULTILINE).search(script, at)
    body = script[at : end.start() if end else None]
    if not end and re.search(rf"^[ \t]*{re.escape(marker)}[ \t]*$", body, re.MULTILINE):
        raise BrokenScript(f"'{marker}' has spaces around it, so the here-document takes in the rest of the script")
    context = "document" if marker == opener["word"] else "quoted_document"
    return body, context, end.end() if end else len(script)
