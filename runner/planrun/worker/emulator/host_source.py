"""Turns CUDA or HIP source into host C++. A `bare` text is code with its comments and strings blanked out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

NATIVE_DIR = Path(__file__).parent / "native"
Edit = tuple[int, int, str]  # start offset, end offset, replacement

_NOT_CODE = re.compile(
    r"""//(?:\\\n|[^\n])* | /\*.*?\*/ | \bR"(\w*)\(.*?\)\1" | "(?:\\.|[^"\\\n])*"
    | (?<![0-9a-fA-F])'(?:\\.[^'\n]*|[^'\\\n])' | \\(?=\n) | ^\#\ ?(?:line\ )?\d[^\n]*""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_LAUNCH = re.compile(r"(?<!operator)(?<!operator )<\s?<\s?<(?P<sizes>[^;]*?)>\s?>\s?>\s*(?=\()")
_NAME_AT_END = re.compile(r"(?:\w|\s*##\s*)*\Z")
_LINK_AT_END = re.compile(r"(?:::\s*template|::|\.|->)\s*\Z")
_BEFORE_A_STATEMENT = ("", "else", "do", "return")
_TYPELESS = re.compile(r"\s*(0|NULL|__null|\{\s*\})\s*")  # these get their type from the kernel's parameter
_NESTED = r"\((?:[^()]|" * 5 + r"\([^()]*\)" + r")*\)" * 5  # parentheses, six deep at most
_ATTRIBUTE = rf"(?:__align__|alignas|__attribute__|__declspec)\s*{_NESTED}"
_SHARED = re.compile(
    r"(?:\b(?:extern|static)\b[\w \t:]{0,80}?)?"  # the type may stand between the two
    rf"(?:\b(?:(?:extern|static|volatile|__device__)\b|{_ATTRIBUTE})\s*)*\b__shared__\b"
)
_STORAGE = re.compile(r"\b(extern|static|__device__|__shared__)\b")
_DECLARED = re.compile(r"(\w+(?:\s*##\s*\w+)*)\s*(?:\[\s*\]\s*)*(?=,|\Z)")
_UNSIZED = re.compile(r"(\w+)\s*\[\s*\]")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}


def translate(code: str) -> str:
    """Rewrite what no macro can turn into C++: launches, and declarations of shared memory.

    Every line keeps its number. The result needs native/gpu_on_cpu.h before it, and native/scheduler.cpp beside it.
    """
    bare = without_text(code)
    return apply_edits(code, [*_launches(code, bare), *_shared_declarations(bare)])


def without_text(code: str) -> str:
    """Blank out comments, strings and line markers, so that patterns match only code. Offsets stay the same."""
    return _NOT_CODE.sub(lambda found: blank(found[0]), code)


def without_directives(code: str) -> str:
    """Blank out the preprocessor's lines too."""
    return re.sub(r"(?m)^[ \t]*#.*", lambda found: blank(found[0]), without_text(code.replace("\\\n", "  ")))


def on_one_line(code: str) -> str:
    """Drop a piece of code's comments and line breaks, so that it can be put anywhere."""
    return _NOT_CODE.sub(lambda found: " " if found[0][0] in "/#\\" else found[0], code).replace("\n", " ").strip()


def blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def apply_edits(code: str, edits: Iterable[Edit]) -> str:
    """Apply the edits. Line breaks in the replaced text are kept, so that line numbers stay the same."""
    pieces, done = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        breaks = re.findall(r"(?m)\\?\n|^[ \t]*#(?!#)(?:.*\\\n)*.*", code[start:end])
        pieces += [code[done:start], text, *breaks]
        done = end
    return "".join([*pieces, code[done:]])


def closing(bare: str, start: int) -> int:
    """Return the offset after the bracket that closes the one at `start`, or the text's length if none does."""
    depth, opener = 0, bare[start]
    for found in re.compile(f"[\\{opener}\\{_CLOSERS[opener]}]").finditer(bare, start):
        depth += 1 if found[0] == opener else -1
        if not depth:
            return found.end()
    return len(bare)


def outline(bare: str) -> str:
    """Blank out what is inside brackets, attributes and template arguments, at the same offsets."""
    bare = re.sub(_ATTRIBUTE, lambda found: blank(found[0]), bare)
    pieces, done = [], 0
    while found := re.compile(r"[(\[{]").search(bare, done):
        end = max(closing(bare, found.start()) - 1, found.end())
        pieces += [bare[done : found.end()], blank(bare[found.end() : end])]
        done = end
    bare, count = "".join([*pieces, bare[done:]]), 1
    while count:
        bare, count = re.subn(r"<[^<>;?]*(?<!-)>", lambda found: blank(found[0]), bare)
    return bare


def last_name(kernel: str) -> str:
    """Return `k` for `ns::k<T, 4>`."""
    return re.split(r"\W+", outline(kernel).strip())[-1]


def _launches(code: str, bare: str) -> Iterator[Edit]:
    """Turn `k<<<sizes>>>(values)` into `planrun_launcher(a lambda that calls k, sizes)(values)`."""
    for launch in _LAUNCH.finditer(bare):
        first = launch.end() + 1
        listed = outline(bare[first : closing(bare, launch.end()) - 1])
        values = list(re.finditer("[^,]+", listed))
        parameters, passed = "auto&... planrun_values", "planrun_values..."
        if any(_TYPELESS.fullmatch(value[0]) for value in values) and not re.search(r"\.\.\.|__VA_", listed):
            names = [f"planrun_{number}" for number in range(len(values))]
            parameters = ", ".join(f"auto& {name}" for name in names)
            for number, value in enumerate(values):
                if _TYPELESS.fullmatch(value[0]):  # it moves into the lambda
                    names[number] = on_one_line(code[first + value.start() : first + value.end()])
                    yield first + value.start(), first + value.end(), "0"
            passed = ", ".join(names)
        start = _start_of_kernel(bare, launch.start())
        yield start, start, f"planrun_launcher([&]({parameters}) {{ "
        yield launch.start(), launch.start("sizes"), f"({passed}); }}, "
        yield launch.end("sizes"), launch.end(), ")"


def _start_of_kernel(bare: str, end: int) -> int:
    """Return where the expression that ends at `end` starts, such as `ns::k<T, 4>`, `table[i]` or `(*pointer)`."""
    floor = max(bare.rfind(";", 0, end), 0)
    text = bare[floor:end].rstrip()
    while True:
        while text.endswith((">", "]")):
            text = text[: _opening(text)].rstrip()
        if text.endswith(")"):
            return floor + _opening(text)
        text = _NAME_AT_END.sub("", text)
        if not (link := _LINK_AT_END.search(text)):
            return floor + len(text)
        text = text[: link.start()].rstrip()
        if not text.endswith((">", "]")) and re.split(r"\W", text)[-1] in _BEFORE_A_STATEMENT:
            return floor + link.start()


def _opening(text: str) -> int:
    """Return the offset of the bracket that the text's last character closes."""
    mirrored = text[::-1].translate(str.maketrans("()[]<>", ")(][><"))
    if text.endswith(">"):  # between template brackets, < and > may be operators inside parentheses
        mirrored = re.sub(r"\([^()]*\)", lambda found: blank(found[0]), mirrored)
    return len(text) - closing(mirrored, 0)


def _shared_declarations(bare: str) -> Iterator[Edit]:
    """Turn static shared memory into a static variable known to the scheduler, and dynamic into a pointer."""
    for found in _SHARED.finditer(bare):
        start, end = found.start(), _end_of_statement(bare, found.end())
        if end == len(bare) or "#" in bare[start:end].replace("##", "") or _is_about_the_macro(bare, start):
            continue  # not a whole declaration, so leave it to the macro in native/qualifiers.h
        # A host compiler accepts `alignas` only at the start of a declaration.
        alignments = [
            each for each in re.compile(_ATTRIBUTE).finditer(bare, start, end) if each[0].startswith("alignas")
        ]
        yield start, start, "".join(" ".join(each[0].split()) + " " for each in alignments) + "static "
        yield from ((each.start(), each.end(), "") for each in (*alignments, *_STORAGE.finditer(bare, start, end)))
        names = _DECLARED.findall(outline(bare[start:end]))
        if unsized := _UNSIZED.search(bare, start, end):
            yield unsized.start(), unsized.end(), f"(*const {unsized[1]})"
            yield end, end, " = planrun_dynamic_shared()"
        elif _is_in_function(bare, start):
            yield end + 1, end + 1, "".join(f" PLANRUN_SHARED_HERE({name});" for name in names)
        else:
            yield end + 1, end + 1, "".join(f" PLANRUN_SHARED({name});" for name in names)


def _end_of_statement(bare: str, start: int) -> int:
    """Return the offset of the next semicolon outside braces, or the text's length."""
    while stop := re.compile(r"[;{]").search(bare, start):
        if stop[0] == ";":
            return stop.start()
        start = closing(bare, stop.start())
    return len(bare)


def _is_about_the_macro(bare: str, offset: int) -> bool:
    return bool(re.match(r"\s*#\s*(if|elif|undef|define\s*$)", bare[bare.rfind("\n", 0, offset) + 1 : offset]))


def _is_in_function(bare: str, offset: int) -> bool:
    braces: list[bool] = []  # for each open brace, False if it is a namespace's or an `extern` block's
    for found in re.compile(r"\b(?:namespace[\w\s:]*|extern\s*)\{|[{}]").finditer(bare, 0, offset):
        braces = braces[:-1] if found[0] == "}" else [*braces, found[0] == "{"]
    return any(braces)
