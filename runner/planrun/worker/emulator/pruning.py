"""Removes from a whole file the definitions that the emulator cannot compile and the kernel under test does not need.

The rest is compiled, so that a mistake in it shows. This works on preprocessed text, and matches only by name.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from .host_source import Edit, apply_edits, closing, last_name, outline, without_directives
from .limits import lacking_feature

_NAME = re.compile(r"\b[A-Za-z_]\w*")
_NAME_AND_SIGN = re.compile(r"\b((?:(?:hip)?cub::)?[A-Za-z_]\w*)\s*(<|::|)")
_SCOPE = re.compile(r"\s*((inline\s+)?namespace\b[\w\s:]*\{|extern\s*\{|[};])")
_STOP = re.compile(r"[;{(]")
_GOES_ON = re.compile(r"\s*([,{;]|catch\b)")  # the brace did not end the body, as in `S() : a{1}, b{2} {}`
_FUNCTION = re.compile(r"[^=(]*?(?:decltype\s*\(\s*\)[^=(]*?)?(?:\boperator\b|(?<!\w)(?!decltype)(\w+)\s*\()")
_DECLARED = re.compile(r"(\w+)\s*(?:final\s*)?(?:[=,;\[{]|:(?!:))")
_INITIALIZER_OR_BASES = re.compile(r"(?<==)[^,;]*|(?<=[^:]:)(?!:)[^{;]*")
_POINTER_TO_FUNCTION = re.compile(r"(?!template\b)[^(=]*\(\s*\*\s*(?:const\s+)?(\w+)\s*[)\[]")
_BEFORE_SPECIFIERS = re.compile(r'(?:extern\s*"C(?:\+\+)?"\s*|template\s*<\s*>\s*|\[\[.*?\]\]\s*)*')
_OF_TORCH = re.compile(r"\b(?:at|c10|torch|pybind11)(?:\s*::\s*\w+)+|\b(?:Tensor|pybind11|PyObject)\b")
_ASSEMBLY = re.compile(r"\b(?:asm|__asm__|__asm)\b\s*(?:volatile|__volatile__)?\s*(?=\()")


@dataclass(eq=False)
class _Definition:
    """A declaration or definition at the top level of a file, or of a namespace."""

    start: int
    end: int
    head: str  # what comes before its body
    text: str
    is_function: bool
    names: set[str]  # those that it declares
    uses: set[str]
    lacks: dict[str, str] = field(default_factory=dict)  # missing features, by the name that uses each

    @property
    def is_host_function(self) -> bool:
        return self.is_function and not re.search(r"\b(__device__|__global__|constexpr)\b", self.head)

    @property
    def is_for_the_host(self) -> bool:
        """Whether it defines or declares a function that only the host can call, which may be a kernel."""
        is_declaration = self.head == self.text and _FUNCTION.match(outline(self.head))
        is_function = self.is_function or (is_declaration and not re.match(r"typedef|using|static_assert", self.head))
        return bool(is_function) and not re.search(r"\b(__device__|constexpr)\b", self.head)


@dataclass
class Pruning:
    """The edits to a source, and what they remove."""

    edits: list[Edit] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    limits: dict[str, str] = field(default_factory=dict)  # missing features that the kernel may need, by name
    opened: str = ""  # a missing library whose names `using namespace` has brought in


def prune(code: str, bare: str, kernel: str, emulated: Collection[str], of_torch: Collection[str] = ()) -> Pruning:
    """Decide what to remove. `bare` is the code with all but the user's own tokens blanked.

    If it has torch's headers, `of_torch` are the names in those that were read. Its host code and other kernels go too.
    """
    if any(bare.count(opener) != bare.count(closer) for opener, closer in ("()", "{}")):
        return Pruning()  # the compiler will say where
    definitions = list(_definitions(bare))
    _mark_what_is_lacking(definitions, emulated)
    if of_torch:
        _mark_what_torch_lacks(definitions, of_torch)
    needed = _needed(definitions, set(_NAME.findall(kernel)))
    spare = [each for each in definitions if each not in needed]
    # The compiler could not tell the kernel from a launcher of the same name.
    is_alone = of_torch or any(each.is_host_function and last_name(kernel) in each.names for each in spare)
    dropped = _with_users([each for each in spare if each.lacks or (is_alone and each.is_for_the_host)], spare, needed)
    pruning = Pruning(left_out=sorted({name for each in dropped for name in each.names}))
    for each in definitions:
        if re.match(r"using\s+namespace\s+(cute|cutlass|ck|ck_tile|thrust)\b", each.text):
            pruning.opened = next(iter(each.lacks.values()), "")
        if each in dropped or re.match(r"(extern\s+)?template\b\s*[^<\s]", each.head):  # or an explicit instantiation
            pruning.edits.append((each.start, each.end, ""))
        elif each in needed:
            pruning.limits.update(each.lacks)
            pruning.edits += _without_assembly(code, each)
        else:
            pruning.edits += [*_without_assembly(code, each), *_never_emitted(code, each)]
    return pruning


def _definitions(bare: str) -> Iterator[_Definition]:
    start = 0
    while found := re.compile(r"\S").search(bare, start):
        start = found.start()
        if scope := _SCOPE.match(bare, start):
            start = scope.end()
            continue
        body, end = _extent(bare, start)
        head, text = bare[start:body], bare[start:end]
        function = _FUNCTION.match(outline(head))
        yield _Definition(
            start=start,
            end=end,
            head=head,
            text=text,
            is_function=bool(function) and body < end,
            names=_declared_names(text, function),
            uses=set(_NAME.findall(text)),
        )
        start = end


def _extent(bare: str, start: int) -> tuple[int, int]:
    """Return where a definition's body starts, and where it all ends. These are the same if it has no body."""
    end, body = start, 0
    while stop := _STOP.search(bare, end):
        if stop[0] == ";":
            return body or stop.end(), stop.end()
        end = closing(bare, stop.start())
        if stop[0] == "{":
            body = body or stop.start()
            if _FUNCTION.match(outline(bare[start:body])) and not _GOES_ON.match(bare, end):
                return body, end
    end = max(end, len(bare.rstrip()))
    return body or end, end


def _declared_names(text: str, function: re.Match[str] | None) -> set[str]:
    if pointer := _POINTER_TO_FUNCTION.match(text):
        return {pointer[1]}
    if function:
        return {function[1]} if function[1] else set()
    if re.match(r"using\s+(namespace\b|[\w\s]*::)", text):
        return set()
    names = set(_DECLARED.findall(_INITIALIZER_OR_BASES.sub("", outline(text))))
    if re.match(r"(typedef\s+)?enum\b", text):
        names.update(re.findall(r"[{,]\s*(\w+)", text))
    return names - {"struct", "union", "enum"}


def _mark_what_is_lacking(definitions: Sequence[_Definition], emulated: Collection[str]) -> None:
    own = {name for each in definitions for name in each.names}
    features: dict[str, str] = {}
    for each in definitions:
        for name, sign in _NAME_AND_SIGN.findall(each.text):
            if name + sign not in features:
                features[name + sign] = "" if name in own else lacking_feature(name + sign, emulated)
            if features[name + sign]:
                each.lacks[name.rpartition("::")[2]] = features[name + sign]


def _mark_what_torch_lacks(definitions: Sequence[_Definition], of_torch: Collection[str]) -> None:
    for each in definitions:
        for found in _OF_TORCH.finditer(each.text):
            names = _NAME.findall(found[0])
            if names[-1] not in of_torch:
                each.lacks.update(dict.fromkeys(names[1:] or names, f"torch's {names[-1]} in a `kernel`"))


def device_marks(code: str) -> set[str]:
    """Return the words that may make a definition device code, with each macro of this code that leads to one."""
    macros = re.findall(r"#[ \t]*define[ \t]+(\w+)(.*)", code.replace("\\\n", " "))
    marks = {"__global__", "__device__", "struct", "C10_DEVICE", "C10_HOST_DEVICE"}
    while more := {name for name, text in macros if marks.intersection(_NAME.findall(text))} - marks:
        marks |= more
    return marks


def without_host_functions(code: str, marks: set[str]) -> tuple[str, set[str]]:
    """Remove the host's functions from a source that is not preprocessed, and return their names too."""
    found = [
        each
        for each in _definitions(without_directives(code))
        if (each.is_for_the_host or "Tensor" in each.uses) and marks.isdisjoint(_NAME.findall(each.head))
    ]
    names = {name for each in found for name in each.names}
    return apply_edits(code, ((each.start, each.end, "") for each in found)), names


def _needed(definitions: Sequence[_Definition], names: set[str]) -> set[_Definition]:
    """Return the definitions that the kernel can reach. `names` are the words of its name."""
    # Skip an overload or specialization for a type that the emulator lacks, if there is another one.
    plain = [each for each in definitions if each.lacks.keys().isdisjoint(_NAME.findall(each.head))]
    overloaded = {name for each in plain for name in each.names}
    candidates = {*plain, *(each for each in definitions if overloaded.isdisjoint(each.names))}
    needed: set[_Definition] = set()
    while found := [each for each in candidates - needed if each.names & names and not each.is_host_function]:
        needed.update(found)
        names = names.union(*(each.uses for each in found))
    return needed


def _with_users(
    found: Sequence[_Definition], spare: Sequence[_Definition], kept: Collection[_Definition]
) -> set[_Definition]:
    """Return those `found`, and the `spare` definitions that use them, directly or through one another."""
    dropped: set[_Definition] = set()
    still_there = {name for each in kept for name in each.names}
    while found:
        dropped.update(found)
        names = {name for each in found for name in each.names} - still_there
        found = [each for each in spare if each not in dropped and each.uses & names]
    return dropped


def _without_assembly(code: str, definition: _Definition) -> Iterator[Edit]:
    """Replace inline assembly in device code with a call that ends the launch, if a thread reaches it."""
    if definition.is_host_function or not re.search(r"\b__(device|global)__\b", definition.text):
        return
    yield from assembly_edits(code, definition.text, definition.start)


def assembly_edits(code: str, bare: str, offset: int = 0) -> Iterator[Edit]:
    """Yield an edit for each assembly statement in `bare`, which is the blanked part of `code` from `offset` on."""
    for found in _ASSEMBLY.finditer(bare):
        start, end = offset + found.start(), offset + closing(bare, found.end())
        if not re.match(r'\(\s*""\s*[:)]', code[offset + found.end() : end]):  # a mere compiler barrier
            yield start, end, 'planrun_cannot_emulate("inline assembly")'


def _never_emitted(code: str, definition: _Definition) -> Iterator[Edit]:
    """Make a function inline, so that it is checked but not linked: it may call what other files define."""
    if not definition.is_function or re.search(
        r"\b(inline|__inline__|constexpr)\b|^template\s*<\s*\w", definition.head
    ):
        return
    before = _BEFORE_SPECIFIERS.match(code, definition.start)
    start = before.end() if before else definition.start
    yield start, start, "inline "
    if main := re.search(r"(?<!:)\bmain(?=\s*\()", definition.head):  # which may not be inline
        yield definition.start + main.start(), definition.start + main.end(), "planrun_main"
