"""Finds a kernel's default arguments. No type holds them, so their text is compiled again, in the kernel's scope."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from .headers import texts_of
from .host_source import closing, last_name, on_one_line, outline, without_text

_TEMPLATE = re.compile(r"\btemplate\s*(?=<)")
_FUNCTION = "planrun_defaults_in_scope"


def reporting_defaults(settings: Mapping[str, Any]) -> str:
    """Return the code that gives signature.h the defaults of the parameters that `args` leaves out, if any."""
    name = settings["name"]
    kernel = last_name(name)
    found = {each for text in texts_of(settings) for each in _declarations(text, kernel, len(settings["args"]))}
    if len(found) != 1:  # of two that differ, as under `#if`, only the compiler knows which counts
        return ""
    template, statements = found.pop()
    start = outline(name).rindex(kernel)
    scope, arguments = name[:start], name[start + len(kernel) :]
    namespaces = re.findall(r"\w+", scope)
    return (
        f"{''.join(f'namespace {each} {{ ' for each in namespaces)}"
        f"{template} __device__ void {_FUNCTION}(planrun_defaults& planrun_out) {{ {statements} }}"
        f"{'}' * len(namespaces)}\n"
        f"__device__ void planrun_add_defaults(planrun_defaults planrun_out) {{ "
        f"{scope}{_FUNCTION}{arguments}(planrun_out); }}\n"
    )


def _declarations(code: str, kernel: str, given: int) -> Iterator[tuple[str, str]]:
    """Yield a declaration's `template <...>`, and a statement for each default after the `given` parameters."""
    bare = without_text(code)
    for found in re.finditer(rf"\b{kernel}\s*(?=\()", bare):
        head = max(bare.rfind(mark, 0, found.start()) for mark in ";{}") + 1
        if "__global__" not in bare[head : found.start()]:
            continue
        start, end = found.end() + 1, closing(bare, found.end()) - 1
        parameters = list(re.finditer(r"[^,=]+(?:=([^,]+))?", outline(bare[start:end])))[given:]
        if not parameters or not all(each[1] for each in parameters):
            continue
        values = [on_one_line(code[start:end][slice(*each.span(1))]) for each in parameters]
        template = _TEMPLATE.search(bare, head, found.start())
        yield (
            on_one_line(code[template.start() : closing(bare, template.end())]) if template else "",
            " ".join(f"planrun_out.planrun_add<{index}>({value});" for index, value in enumerate(values, given)),
        )
