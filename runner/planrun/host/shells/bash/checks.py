"""`set -e` passes over many failures, so calls of the functions in checked.sh are put where it would.

Nothing that is put in holds a line break, so the lines keep their numbers.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tree_sitter import Node

from planrun.host.shells import CANNOT_FOLLOW, BrokenScript
from planrun.host.shells.bash import syntax
from planrun.host.shells.bash.idioms import Idioms, silences
from planrun.host.shells.bash.syntax import SIMPLE, BashCommand, BashScript, Pipeline, Statement

_READS_STATUS = re.compile(r"\$\{?\?|PIPESTATUS|(return|exit)\s*$")
_READS_THIS_PIPE = re.compile(r"(^|\belse\s)([^|]|\|\|)*PIPESTATUS")  # before another pipe runs
_JUMPS = re.compile(r"\b(return|break|continue)\b")
_POLLS = re.compile(r"\b(sleep|break)\b")
_COUNTS = re.compile(r"grep\s+(-\w+\s+)*(-[a-zA-Z]*c|--count)|\|\s*wc\b")
_SENDS_FUNCTIONS = re.compile(r"\b(export|declare|typeset)\s+-\w*f")  # to a shell that has no checked.sh
_CHANGES_SYNTAX = re.compile(r"\b(extglob|expand_aliases|alias \S+=)")
_COULD_HIDE = re.compile(r"&&|\$\([^(]|\b(if|while|until|wait)\b")
_STOPS_JOBS = re.compile(r"\b(p?kill|killall)\b")
_NUMERIC = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")


class _Place(NamedTuple):
    """Where a statement stands."""

    is_tested: bool = False  # it is within a condition, where bash turns `set -e` off
    is_asked: bool = False  # that condition takes a failure for "no", and has no fallback for it
    is_poll: bool = False  # it is tried again, so it may fail for now
    is_silenced: bool = False  # a redirection around it throws its errors away


def with_checks(text: str, *, may_detach: bool) -> str:
    """Return the script with its checks. Raises BrokenScript for what no check can mend."""
    try:
        return _Rewriter(BashScript(text), may_detach).rewritten()
    except RecursionError:
        raise BrokenScript(CANNOT_FOLLOW) from None


class _Rewriter:
    def __init__(self, script: BashScript, may_detach: bool) -> None:
        self._script = script
        self._may_detach = may_detach
        self._idioms = Idioms(script)
        self._text = script.of(script.root)
        self._edits: list[tuple[int, int, str]] = []
        self._calls: dict[str, list[_Place]] = {}  # the places that name each function

    def rewritten(self) -> str:
        script = self._script
        statements = script.statements(script.root.children)
        self._refuse(statements)
        # After an error in arithmetic, bash drops the compound command that it is in and goes on. So the script is
        # made one, but for the lines that bash must run before it can read the others.
        changes = [node.end_byte for node in script.root.children if _CHANGES_SYNTAX.search(script.of(node))]
        group = next((each.start for each in statements if each.start >= max(changes, default=0)), None)
        if group is not None:
            self._insert(group, "{ ")
        self._block(statements, _Place(), ends_shell=True)
        self._functions()
        pieces, done = [], 0
        for start, end, text in sorted(self._edits, key=lambda edit: edit[0]):
            pieces += [script.text(done, start), text]
            done = max(done, end)
        ending = "" if group is None else f"\n\n}}; {_check('end', may_fail=True)}\n{_check('dropped')}"
        return "".join([*pieces, script.text(done, len(script.source)), ending])

    def _refuse(self, statements: list[Statement]) -> None:
        for node in syntax.find(self._script.root, "ERROR"):
            if _COULD_HIDE.search(self._script.of(node)):
                raise BrokenScript(CANNOT_FOLLOW, self._script.line(node.start_byte))
        acting = [statement for statement in statements if not self._idioms.only_prints(statement)]
        if acting and acting[-1].ampersand and not self._may_detach:
            message = "the step's end would stop this job, unjudged; add `wait`, or give the step `background`"
            raise BrokenScript(message, self._script.line(acting[-1].start))

    def _insert(self, position: int, text: str) -> None:
        self._edits.append((position, position, text))

    def _functions(self) -> None:
        """Add checks to each function, according to where it is called. That can reveal more calls, so repeat."""
        if _SENDS_FUNCTIONS.search(self._text):
            return
        waiting = dict(self._idioms.functions)
        while waiting:
            # Callers first, since they add to the places of those that they call.
            texts = {name: self._script.of(node) for name, node in waiting.items()}
            callers = {name: sum(name in text for text in texts.values()) for name in waiting}
            name = min(waiting, key=lambda name: (name not in self._calls, callers[name]))
            if body := waiting.pop(name).child_by_field_name("body"):
                places = self._calls.get(name, [_Place(is_tested=True)])  # a variable may call it from anywhere
                place = _Place(*map(any, zip(*places, strict=True)))
                self._compound(body, place, is_answer=place.is_asked)

    def _block(
        self, statements: Sequence[Statement], place: _Place, *, is_answer: bool = False, ends_shell: bool = False
    ) -> None:
        """Check a sequence of statements. With `is_answer`, the last one's status decides a condition."""
        for index, statement in enumerate(statements):
            follower = statements[index + 1] if index + 1 < len(statements) else None
            is_judged = follower is not None and self._reads_status(follower)
            if follower is None and is_answer:
                self._condition(statement, place)
            else:
                self._statement(statement, place, goes_on=not is_judged and not (ends_shell and follower is None))
            if statement.ampersand:
                self._job(statement.ampersand.end_byte, self._script.line(statement.start))

    def _job(self, position: int, line: int) -> None:
        stops = "stops" if self._may_detach or _STOPS_JOBS.search(self._text) else "''"
        ends_a_case = self._script.source[position:].lstrip(b" \t").startswith(b";")
        self._insert(position, f" {_check('job', line, stops)}{' ' if ends_a_case else ';'}")

    def _reads_status(self, statement: Statement) -> bool:
        first = self._script.text(statement.start, statement.pipelines[0].end).partition("\n")[0]
        return bool(_READS_STATUS.search(first)) and ("PIPESTATUS" in first or not self._idioms.only_prints(statement))

    def _statement(self, statement: Statement, place: _Place, *, goes_on: bool) -> None:
        """Check a statement that must succeed. `goes_on` says that its status would be lost."""
        pipelines, line = statement.pipelines, self._script.line(statement.start)
        last_or = max((index for index, each in enumerate(pipelines) if _follows(each, "||")), default=0)
        before_and = range(last_or, len(pipelines) - 1)
        musts = [index for index in before_and if self._idioms.must_pass(pipelines[index:], is_poll=place.is_poll)]
        # `a && b` becomes `if a; then b; else FAIL; fi`.
        opens = musts if goes_on else []
        if last_or in opens:
            self._insert(statement.start, "if ")
        for index, pipeline in enumerate(pipelines[:-1]):
            if index in opens and index != last_or:
                self._insert(pipeline.start, "if ")
            kinds = "-" * len(pipeline.commands) if index in musts else self._before(pipelines, index, place)
            self._tested(pipeline, place, kinds)
            if index in opens and (operator := pipelines[index + 1].operator):
                self._edits.append((operator.start_byte, operator.end_byte, "; then "))
        last, check = pipelines[-1], ""
        if goes_on and last.negated:
            check = _check("negated", line)
        elif goes_on and place.is_tested and not place.is_poll and not statement.ampersand and self._can_fail(last):
            check = _check("note", line)
        self._insert(last.start, "{ " if check else "")
        if last.negated:
            self._tested(last, place, self._kinds(last, place))
        else:
            for command in last.commands:
                with self._guard(command, "-" if place.is_tested and not goes_on else ""):
                    self._command(command, place)
        self._insert(last.end, f"; {check}; }}" if check else "")
        for index in reversed(opens):
            self._insert(last.end, f"; else {_check('before_and', line, self._flag(pipelines[index]))}; fi")

    def _can_fail(self, pipeline: Pipeline) -> bool:
        first, *others = pipeline.commands
        return bool(others) or (first.node.type in (*SIMPLE, "subshell") and not self._idioms.keeps_an_answer(first))

    def _flag(self, pipeline: Pipeline) -> str:
        """Return the variable in `$VERBOSE && …`, which is a condition if it holds `false`."""
        text = self._script.text(pipeline.start, pipeline.end)
        return text if re.fullmatch(r'"?\$(\w+|\{[\w:+"$-]+\})"?', text) else "''"

    def _condition(self, statement: Statement, place: _Place) -> None:
        for index, pipeline in enumerate(statement.pipelines):
            is_excused = self._is_excused(statement.pipelines, index)
            self._tested(pipeline, place, None if is_excused else self._kinds(pipeline, place))

    def _is_excused(self, pipelines: Sequence[Pipeline], index: int) -> bool:
        return any(_follows(each, "||") and self._idioms.excuses(each) for each in pipelines[index + 1 : index + 2])

    def _before(self, pipelines: Sequence[Pipeline], index: int, place: _Place) -> str | None:
        """Return the kinds of a pipeline that stands before `&&` or `||`, or None if it may fail in any way."""
        pipeline = pipelines[index]
        if self._is_excused(pipelines, index):
            return None
        kinds = self._kinds(pipeline, place)
        if _follows(pipelines[index + 1], "||"):
            is_test = self._idioms.is_test(pipeline.commands[-1])
            return kinds if is_test or pipeline.negated else "-" * len(kinds)
        if self._idioms.asks(pipeline) or not any(_follows(each, "||") for each in pipelines[index + 1 :]):
            return kinds
        is_excused = self._script.text(pipelines[-1].start, pipelines[-1].end) in ("true", ":")
        return None if is_excused else "-" * len(kinds)

    def _kinds(self, pipeline: Pipeline, place: _Place) -> str:
        """Return a letter for each command of a tested pipeline. It tells planrun_answer how to judge the exit code."""
        kinds = ""
        for command in pipeline.commands:
            if place.is_silenced or silences(self._idioms.words(command)):
                kinds += "-"
            elif self._idioms.is_test(command):
                kinds += "t"
            elif place.is_poll:
                kinds += "p"
            elif self._idioms.is_search(command):
                kinds += "t"
            else:
                kinds += "p" if command is pipeline.commands[-1] else "f"
        return kinds

    def _tested(self, pipeline: Pipeline, place: _Place, kinds: str | None) -> None:
        """Check a pipeline whose status bash only tests."""
        if kinds is None:
            for command in pipeline.commands:
                with self._guard(command, "excused"):
                    pass
            return
        rest = self._script.text(pipeline.end, len(self._script.source))
        is_judged = kinds.strip("-") != "" and (len(kinds) == 1 or not _READS_THIS_PIPE.search(rest))
        first, line = pipeline.commands[0], self._script.line(pipeline.start)
        if is_judged:
            self._insert(first.node.start_byte, "{ " + self._input_check(first, kinds[0], place))
        for command, kind in zip(pipeline.commands, kinds, strict=True):
            self._tested_command(command, place._replace(is_tested=True, is_asked=kind != "-"))
        if is_judged:
            self._insert(pipeline.end, "; " + _check("answer", line, kinds) + "; }")

    def _input_check(self, command: BashCommand, kind: str, place: _Place) -> str:
        """Return the check of the file in `< file`, since bash takes a missing one for "no"."""
        for node in command.redirections:
            source = re.fullmatch(r"<\s*(?!/dev/)([^\s()`&<>]+)", self._script.of(node))
            if source and kind != "-" and not place.is_poll:
                return _check("input", self._script.line(node.start_byte), source[1], "''") + "; "
        return ""

    @contextmanager
    def _guard(self, command: BashCommand, mode: str) -> Iterator[None]:
        """Wrap a group or a function call in a check of its own, whose mode is `excused`, `poll` or `-` for full."""
        start, text = command.node.start_byte, self._script.text(command.node.start_byte, command.end)
        if mode == "excused":  # it has no checks of its own, and a jump must not leave the mode on
            is_guarded = bool(self._idioms.functions) and not _JUMPS.search(text)
        else:
            is_group = command.node.type not in (*SIMPLE, "subshell") and not text.startswith("((")
            is_guarded = bool(mode) and (is_group or self._idioms.may_call(command))
        is_guarded = is_guarded and "PIPESTATUS" not in text.partition("\n")[0]
        self._insert(start, "{ " + _check("enter", start, mode, may_fail=True) + "; " if is_guarded else "")
        yield
        self._insert(command.end, "; " + _check("leave", start) + "; }" if is_guarded else "")

    def _tested_command(self, command: BashCommand, place: _Place) -> None:
        with self._guard(command, "poll" if place.is_poll and "$" in self._idioms.name(command) else "-"):
            self._arithmetic(command.node, place)
            self._command(command, place, is_answer=place.is_asked)

    def _arithmetic(self, node: Node, place: _Place) -> None:
        opener = node.children[0].type if node.children else ""
        if opener == "((" and place.is_asked:
            self._as_expansion(node.children[0].end_byte, node.children[-1].start_byte)
        elif opener == "[[" and place.is_asked and not node.has_error:
            words = syntax.test_words(node)
            for left, operator, right in zip(words, words[1:], words[2:], strict=False):
                if self._script.text(*operator) in _NUMERIC:
                    self._as_expansion(*left)
                    self._as_expansion(*right)

    def _as_expansion(self, start: int, end: int) -> None:
        """Put arithmetic in `$(( ))`, where an error ends the script. In `(( ))` and `[[ ]]` it is only false."""
        if not re.fullmatch(r"\s*\d*\s*|.*['\\].*", self._script.text(start, end), re.DOTALL):
            self._insert(start, "$(( ")
            self._insert(end, " ))")

    def _command(self, command: BashCommand, place: _Place, *, is_answer: bool = False) -> None:
        node = command.node
        if fault := self._idioms.fault_in_test(command):
            raise BrokenScript(fault, self._script.line(node.start_byte))
        outside = self._script.text(node.start_byte if node.type in SIMPLE else node.end_byte, command.end)
        inner = place._replace(is_silenced=place.is_silenced or silences(outside))
        if node.type in SIMPLE:
            for name in self._idioms.functions.keys() & set(re.findall(r"[\w:.-]+", self._script.of(node))):
                is_passed_on = name != self._idioms.name(command) and node.type == "command"
                self._calls.setdefault(name, []).append(inner._replace(is_tested=inner.is_tested or is_passed_on))
            self._words(node, place, is_answer=is_answer)
        elif node.type != "function_definition":
            self._compound(node, inner, is_answer=is_answer)
        for redirection in command.redirections:
            self._words(redirection, place)
            for substitution in self._script.documents.get(redirection.start_byte, ()):
                self._words(substitution, place)

    def _compound(self, node: Node, place: _Place, *, is_answer: bool) -> None:
        """Check what is inside a compound command, or inside a part of one."""
        children, types = node.children, [child.type for child in node.children]
        if node.type in syntax.LOOPS:
            place = place._replace(is_poll=place.is_poll or bool(_POLLS.search(self._script.of(node))))
            is_answer = False
        if node.type == "c_style_for_statement" and (limit := node.child_by_field_name("condition")):
            self._as_expansion(limit.start_byte, limit.end_byte)
        if node.type == "c_style_for_statement" or types[:1] == ["(("]:
            for child in children:
                if child.type in ("do_group", "compound_statement"):
                    self._compound(child, place, is_answer=False)
                else:
                    self._words(child, place)
            return
        body_start = types.index("then") if "then" in types else len(types) if node.type == "while_statement" else 0
        for statement in self._script.statements(children[:body_start]):
            self._condition(statement, place._replace(is_poll=place.is_poll or node.type == "while_statement"))
        statements = self._script.statements(children[body_start:])
        if node.type == "subshell":
            self._subshell(statements, place, is_answer=is_answer)
        else:
            self._block(statements, place, is_answer=is_answer)
        for child in children:
            if child.type in ("do_group", "elif_clause", "else_clause", "case_item"):
                self._compound(child, place, is_answer=is_answer)
            elif not self._script.statements([child]):
                self._words(child, place)

    def _subshell(self, statements: list[Statement], place: _Place, *, is_answer: bool) -> None:
        """Check the inside of `( )` or `x=$( )`, whose status is that of the last statement."""
        is_noted = place.is_tested and bool(statements) and not statements[-1].ampersand
        if is_noted:
            self._insert(statements[0].start, _check("enter", statements[0].start, "-", may_fail=True) + "; ")
        self._block(statements, place, is_answer=is_answer, ends_shell=True)
        if is_noted:
            self._insert(statements[-1].end, "; " + _check("leave", statements[0].start))

    def _words(self, node: Node, place: _Place, *, is_answer: bool = False) -> None:
        """Check the substitutions in a command's words. bash keeps only the status of the last one in `x=$(...)`."""
        substitutions = list(syntax.find(node, *syntax.SUBSTITUTIONS))
        for substitution in substitutions:
            text, statements = self._script.of(substitution), self._script.statements(substitution.children)
            if substitution.has_error or text.startswith("$(("):  # arithmetic, which the grammar mistook
                continue
            if node.type.startswith("variable_assignment") and substitution == substitutions[-1]:
                self._subshell(statements, place, is_answer=is_answer)
            else:
                is_strict = node.type == "declaration_command" and not (_COUNTS.search(text) or silences(text))
                self._substitution(substitution, statements, place, is_strict=is_strict)

    def _substitution(self, node: Node, statements: list[Statement], place: _Place, *, is_strict: bool) -> None:
        """Check a substitution whose status bash drops. Unless it `is_strict`, a search in it may find none."""
        line, opening = self._script.line(node.start_byte), node.children[0].end_byte
        is_poll = place.is_poll and place.is_tested
        watch = _check("watch", line, may_fail=True) + "; "
        if not statements:
            if not is_poll and re.match(r"\$\(\s*<", self._script.of(node)):
                self._insert(opening, f"{watch}cat ")
            return
        *others, last = statements
        pipeline = last.pipelines[0]
        is_plain = len(last.pipelines) == 1 and not (last.ampersand or pipeline.negated)
        is_plain = is_plain and all(command.node.type in SIMPLE for command in pipeline.commands)
        if is_poll and (others or not is_plain):
            return
        self._insert(opening, watch)
        kinds = self._kinds(pipeline, place._replace(is_poll=is_poll))
        kinds = kinds if is_poll else kinds.replace("p", "f")
        if not is_plain:
            self._block(statements, place)
            self._insert(last.end, "" if last.ampersand else "; { :; } 2>/dev/null")
        elif is_strict or not kinds.strip("f"):
            self._block(statements, place, ends_shell=True)
        else:
            self._block(others, place)
            for command in pipeline.commands:
                self._tested_command(command, place._replace(is_tested=True, is_asked=False))
            self._insert(last.end, f" || {{ {_check('value', line, kinds)}; }}")


def _check(*words: object, may_fail: bool = False) -> str:
    """Return a call into checked.sh, which keeps `$_`. With `may_fail`, `set -e` passes over its status."""
    call = " ".join(map(str, ['{ planrun_hush "$_"; } 2>/dev/null; planrun_do', *words, '"$_"']))
    return call + ' && { : "$_"; } 2>/dev/null' * may_fail


def _follows(pipeline: Pipeline, operator: str) -> bool:
    return pipeline.operator is not None and pipeline.operator.type == operator
