"""Telling a test, such as `grep -q x log`, which may fail, from a command that is meant to succeed."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tree_sitter import Node

from planrun.host.shells.bash.syntax import SIMPLE, BashCommand, BashScript, Pipeline, Statement, find, test_words

_BEFORE_THE_NAME = re.compile(r"((\w+=\S*|time|sudo|builtin|command(?!\s+-))\s+)*\\?(/\S*/)?")
_TEST = re.compile(r"(\[\[?|test|let)\s|\(\(")
# These exit with 1 for "no", and with more for an error.
_QUESTION = re.compile(
    r"""(z?[ef]?grep|rg|git\ grep|pgrep|pkill|pidof|which|type|hash|read|getopts|compgen|expr|cmp|diff)\s
    | (command\s+-p?[vV]|kill\s+-0|declare\s+-[fFp]|shopt\s+-\w*q)\s""",
    re.VERBOSE,
)
_SHOWS_DIFFERENCES = re.compile(r"(cmp|diff)\s(?!.*(?<=\s)(-\w*[sq]|--silent|--quiet|--brief)\b)")
_SILENCED = re.compile(r"(2|&)>>?\s*/dev/null|>\s*/dev/null\s+2>&1|>&\s*/dev/null|2>&-|grep\s+(-\w+\s+)*-[a-zA-Z]*s")
_DISCARDS_STDOUT = re.compile(r"(?<!2)>&?\s*/dev/null")
_KEEPS = re.compile(r"\(\(|>\s*(?!/dev/)[\w$./]")  # a count, or a file
_QUOTED = re.compile(r"""\"[^"]*"|'[^']*'""")
_DECIDES = re.compile(r"(^|[{;\n])\s*((break|continue|return|exit|false)\b[^;\n]*|\w+=[-\w\"']*)[\s;}]*$")
_FOR_NUMBERS = "write `-lt` or `-gt`, or `expect.metrics` for decimals"
_NUMBER = re.compile(r"""["']?-?\d+(\.\d+)?["']?""")
_ONE_WORD_COMPARISON = re.compile(r"""("[^"]*"|\$\w+|\$\{\w+\}|\w+)(==?|!=)\S+""")


def silences(text: str) -> bool:
    """Return whether a command throws its errors away, which says that they are expected."""
    return bool(_SILENCED.search(text))


class Idioms:
    def __init__(self, script: BashScript) -> None:
        self._script = script
        self.functions: dict[str, Node] = {}
        holders = [script.root]
        for holder in holders:
            for node in find(holder, "function_definition"):
                self.functions[script.of(node.children[node.children[0].type == "function"])] = node
                holders += node.children

    def words(self, command: BashCommand) -> str:
        """Return a command's text from its name on."""
        return _BEFORE_THE_NAME.sub("", self._script.text(command.node.start_byte, command.end), count=1)

    def name(self, command: BashCommand) -> str:
        return re.split(r"[\s<>]", self.words(command))[0] if command.node.type == "command" else ""

    def is_test(self, command: BashCommand) -> bool:
        return bool(_TEST.match(self.words(command)))

    def is_search(self, command: BashCommand) -> bool:
        return bool(_QUESTION.match(self.words(command) + " "))

    def asks(self, pipeline: Pipeline, within: tuple[str, ...] = ()) -> bool:
        """Return whether a pipeline before `&&` is a condition."""
        last = pipeline.commands[-1]
        name = self.name(last)
        redirections = " ".join(map(self._script.of, last.redirections))
        if pipeline.negated or self.is_test(last) or (silences(redirections) and _DISCARDS_STDOUT.search(redirections)):
            return True
        if name in self.functions and name not in within:
            body, within = self.functions[name].child_by_field_name("body"), (*within, name)
        else:
            body = last.node if last.node.type in ("compound_statement", "subshell") else None
        if body is None:
            return self.is_search(last) and not _SHOWS_DIFFERENCES.match(self.words(last))
        statements = self._script.statements(body.children)
        ends_in_a_question = bool(statements) and self.asks(statements[-1].pipelines[-1], within)
        return ends_in_a_question or all(word in self._script.of(body) for word in ("return 0", "return 1"))

    def must_pass(self, pipelines: Sequence[Pipeline], *, is_poll: bool) -> bool:
        """Return whether the first of some pipelines that `&&` joins is meant to succeed."""
        first, *others, last = pipelines
        if self.asks(first):
            return False
        if not _DECIDES.search(self._script.text(last.start, last.end)):  # as `curl … && break` does
            return True
        prepares = any(map(self.asks, others)) or (bool(others) and self.name(first.commands[0]) == "cd")
        return prepares and not is_poll

    def keeps_an_answer(self, command: BashCommand) -> bool:
        """Return whether a command is like `n=$(grep -c ERROR log)`."""
        if command.node.type != "variable_assignment":
            return False
        inner = (self._script.statements(node.children) for node in find(command.node, "command_substitution"))
        return any(self.asks(statements[-1].pipelines[-1]) for statements in inner if statements)

    def may_call(self, command: BashCommand) -> bool:
        name = self.name(command)
        return name in self.functions or (bool(self.functions) and ("$" in name or name == "eval"))

    def excuses(self, pipeline: Pipeline) -> bool:
        """Return whether a fallback only prints, as in `x || echo oops`, and so swallows the failure."""
        nodes = [self.functions.get(self.name(command), command.node) for command in pipeline.commands]
        text = " ".join([self._script.text(pipeline.start, pipeline.end), *map(self._script.of, nodes)])
        names = {self.name(BashCommand(each, each.end_byte)) for node in nodes for each in find(node, *SIMPLE)}
        return names <= {"true", ":", "echo", "printf"} and not _KEEPS.search(_QUOTED.sub("text", text))

    def only_prints(self, statement: Statement) -> bool:
        commands = (command for pipeline in statement.pipelines for command in pipeline.commands)
        return all(self.name(command) in ("echo", "printf") for command in commands)

    def fault_in_test(self, command: BashCommand) -> str:
        """Return why a test does not compare what it seems to, if it does not."""
        node, name = command.node, self.name(command)
        if node.type == "test_command" and not node.has_error:
            words = [self._script.text(*span) for span in test_words(node)]
            for left, operator, right in zip(words, words[1:], words[2:], strict=False):
                if operator in ("<", ">") and (_NUMBER.fullmatch(left) or _NUMBER.fullmatch(right)):
                    return f"`{operator}` compares text here; {_FOR_NUMBERS}"
        elif name in ("[", "test"):
            words = [word for word in map(self._script.of, node.children_by_field_name("argument")) if word != "]"]
            if any(re.match(r"[<>].*\s\]$|[<>]\s*[\d$\"]", self._script.of(each)) for each in command.redirections):
                return f"`<` and `>` redirect here; {_FOR_NUMBERS}"
        else:
            return ""
        if len(words) == 1 and _ONE_WORD_COMPARISON.fullmatch(words[0]):
            return "this test has one word, so it always holds; put spaces around the `=`"
        return ""
