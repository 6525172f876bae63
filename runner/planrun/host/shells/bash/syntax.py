"""A script's statements, from tree-sitter's tree.

Its grammar misreads some of bash, so it is shown simpler text of the same length in those places. It also hangs a
redirection on all that precedes it, so the tokens of each statement are grouped again, by bash's own precedence.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

SUBSTITUTIONS = ("command_substitution", "process_substitution")
_ASSIGNMENTS = ("variable_assignment", "variable_assignments")
SIMPLE = ("command", "test_command", "declaration_command", "unset_command", *_ASSIGNMENTS)
LOOPS = ("for_statement", "c_style_for_statement", "while_statement")
_COMPOUND = ("compound_statement", "subshell", "if_statement", "case_statement", "function_definition", *LOOPS)
_GROUPING = ("list", "pipeline", "redirected_statement", "negated_command")
_PREFIX = re.compile(rb"(?<![^\s;&|(])(!|time)[ \t]+(?=[{(]\s|(if|for|while|until|case)\s)")
_HERE_DOCUMENT = re.compile(
    rb"""(?<!<)(?P<operator><<-?[ \t]*(?P<quote>['"\\]?)(?P<word>[A-Za-z_][^\s;&|<>()'"]*)['"]?)(\\\n|[^\n])*\n
    (?P<body>.*?)^\t*(?P=word)($|(?=\)))""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_IN_A_DOCUMENT = re.compile(rb"\\.|\$\$|(?P<opening>`|\$\((?!\())", re.DOTALL)
# The grammar is shown `_` for each byte of the first group.
_MISREAD = (
    re.compile(rb"(?<![^\s;&|(])(\[)\s"),  # `[` is a command like any other
    re.compile(rb"[^\s$\\](\$)[\s)|;]"),  # grep a$
    re.compile(rb"""\$(\{([^{}'"`(\\\n]|"\$\w+")*\})"""),  # an expansion that runs nothing
    re.compile(rb"\*('[ \w-]*')[?*]"),  # *' '*)
    re.compile(rb"(?<![\\'])('')(?!')"),
    re.compile(rb"(?<![^\s;])\w+=[^\s;]*( +)(?=\w+=\S*( +\w+=\S*)* *$)", re.MULTILINE),  # assignments alone on a line
    re.compile(rb"""\w="?\$\(.*\)"?( [2&]> ?/dev/null)\s*($|[;&|])""", re.MULTILINE),  # and one with a redirection
)
_NO_SEMICOLON = re.compile(rb"(\bfor \w+|\)) (?=(then|do)\s)")
_LANGUAGE = Language(tree_sitter_bash.language())


@dataclass
class BashCommand:
    node: Node
    end: int
    redirections: list[Node] = field(default_factory=list)


@dataclass
class Pipeline:
    start: int
    operator: Node | None  # the `&&` or `||` before it
    negated: bool = False
    commands: list[BashCommand] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.commands[-1].end


@dataclass
class Statement:
    pipelines: list[Pipeline]
    ampersand: Node | None  # which makes it a job

    @property
    def start(self) -> int:
        return self.pipelines[0].start

    @property
    def end(self) -> int:
        """Where its last word ends, before the body of a here-document."""
        return self.pipelines[-1].end


class BashScript:
    """Positions count bytes of `source`."""

    def __init__(self, text: str) -> None:
        self.source = text.encode("utf-8", "surrogateescape")
        shown = bytearray(self.source)
        self.documents: dict[int, list[Node]] = {}  # the substitutions in each here-document, by where its `<<` stands
        while found := _HERE_DOCUMENT.search(shown, max(self.documents, default=0)):
            self.documents[found.start()] = [] if found["quote"] else list(self._substitutions(*found.span("body")))
            shown[found.start() : found.end("operator")] = b"<".ljust(len(found["operator"]), b"_")
            shown[found.start("body") : found.end()] = b" " * (found.end() - found.start("body"))
        for pattern in _MISREAD:
            for found in pattern.finditer(bytes(shown)):
                shown[found.start(1) : found.end(1)] = b"_" * len(found[1])
        shown[:] = _NO_SEMICOLON.sub(rb"\1;", shown)
        self._prefixes = {found.end(): found for found in _PREFIX.finditer(bytes(shown))}
        self.root = _parse(_PREFIX.sub(lambda found: b" " * len(found[0]), bytes(shown)))

    def _substitutions(self, start: int, end: int) -> Iterator[Node]:
        while found := _IN_A_DOCUMENT.search(self.source, start, end):
            start = found.end()
            if found["opening"]:
                rest = _parse(b" " * found.start() + self.source[found.start() : end])
                if (node := next(find(rest, *SUBSTITUTIONS), None)) and node.start_byte == found.start():
                    start = node.end_byte
                    yield node

    def text(self, start: int, end: int) -> str:
        return self.source[start:end].decode("utf-8", "surrogateescape")

    def of(self, node: Node) -> str:
        return self.text(node.start_byte, node.end_byte)

    def line(self, position: int) -> int:
        return self.source.count(b"\n", 0, position) + 1

    def statements(self, nodes: Iterable[Node]) -> list[Statement]:
        """Return the statements among some children of a node."""
        found = (self._statement(node) for node in nodes if node.type in (*SIMPLE, *_COMPOUND, *_GROUPING))
        return [statement for statement in found if all(pipeline.commands for pipeline in statement.pipelines)]

    def _statement(self, node: Node) -> Statement:
        pipelines = [Pipeline(node.start_byte, None)]
        for token in _tokens(node):
            pipeline = pipelines[-1]
            if token.type in ("&&", "||"):
                pipelines.append(Pipeline(token.end_byte, token))
            elif token.type == "!":
                pipeline.start, pipeline.negated = token.start_byte, True
            elif token.type in (*SIMPLE, *_COMPOUND):
                if not (pipeline.commands or pipeline.negated):
                    prefix = self._prefixes.get(token.start_byte)
                    pipeline.start = prefix.start() if prefix else token.start_byte
                    pipeline.negated = bool(prefix and prefix[1] == b"!")
                pipeline.commands.append(BashCommand(token, token.end_byte))
            elif pipeline.commands and token.type not in ("|", "|&", "comment"):
                pipeline.commands[-1].redirections.append(token)
                pipeline.commands[-1].end = token.end_byte
        after = node.next_sibling
        return Statement(pipelines, after if after and after.type == "&" else None)


def _parse(source: bytes) -> Node:
    return Parser(_LANGUAGE).parse(source + b"\n").root_node


def _tokens(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        if (node := waiting.pop()).type in _GROUPING:
            waiting += reversed(node.children)
        else:
            yield node


def find(node: Node, *types: str) -> Iterator[Node]:
    """Yield the outermost nodes of these types, in the order of the text."""
    waiting = [node]
    while waiting:
        if (node := waiting.pop()).type in types:
            yield node
        else:
            waiting += reversed(node.children)


def test_words(test: Node) -> list[tuple[int, int]]:
    """Return where each word of a `[[ ]]` starts and ends, without the brackets."""
    words: list[tuple[int, int]] = []
    waiting, joins = test.children[-2:0:-1], False
    while waiting:
        if (node := waiting.pop()).type.endswith("_expression"):
            waiting += reversed(node.children)
            continue
        is_operator = node.type in ("(", ")", "&&", "||")
        start = words.pop()[0] if joins and not is_operator and words[-1][1] == node.start_byte else node.start_byte
        words.append((start, node.end_byte))
        joins = not is_operator
    return words
