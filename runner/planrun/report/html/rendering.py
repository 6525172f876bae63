"""Rendering a page from its Jinja template, and the filters that the templates use."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from planrun.report.html.excerpts import LINE_CHARACTERS, clip, last_lines
from planrun.report.wording import tally
from planrun.resources import VERSION
from planrun.results import Hint, Status
from planrun.text import list_names, plural

if TYPE_CHECKING:
    import jinja2

_TEMPLATES = Path(__file__).with_name("templates")
# Control characters, halves of surrogate pairs, and the marks that would reverse the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_NOT_IN_URLS = re.compile(r"[^A-Za-z0-9_.~/=,\[\]-]+")
_BACKTICKED = re.compile("`([^`\n]+)`")
_WORST_FIRST = sorted(Status, key=lambda status: (not status.is_red, status is not Status.BLOCKED))


def render_page(template: Path, **values: Any) -> str:
    """Render a template that extends page.html. What would be invisible in a browser is spelled out."""
    page = _environment(template.parent).get_template(template.name).render(values)
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], page)


def worst_first(counts: Mapping[Status, int]) -> dict[Status, int]:
    return {status: counts[status] for status in _WORST_FIRST if counts.get(status)}


@cache
def _environment(folder: Path) -> jinja2.Environment:
    import jinja2  # slow to import, and most commands write no page

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, _TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(VERSION=VERSION, LINE_CHARACTERS=LINE_CHARACTERS)
    environment.filters.update(
        anchor=_anchor,
        clip=clip,
        duration=_duration,
        file_url=_file_url,
        last_lines=last_lines,
        list_names=list_names,
        measurement="{:,.6g}".format,
        moment=_moment,
        number="{:,}".format,
        percent="{:.2%}".format,
        plural=plural,
        sha256=_sha256,
        split_at_backticks=_BACKTICKED.split,
        split_at_evidence=_split_at_evidence,
        tally=tally,
    )
    return environment


def _anchor(step_id: str) -> str:
    return "step-" + _percent_encoded(step_id)


def _file_url(relative_path: str) -> str:
    """Return the URL of a file beside the page. The leading dot keeps any name from passing for a scheme or a host."""
    return "./" + _percent_encoded(relative_path.replace("\\", "/"))


def _percent_encoded(text: str) -> str:
    return _NOT_IN_URLS.sub(lambda found: quote(found[0], errors="backslashreplace"), text)


def _duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if not 60 <= seconds < 1e9:  # a report from elsewhere may hold NaN or infinity
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def _moment(iso_time: str) -> str:
    return f"{iso_time[:19].replace('T', ' ')} UTC" if iso_time else ""


def _sha256(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _split_at_evidence(text: str, hints: Iterable[Hint]) -> list[str]:
    """Split a text so that every second piece is a line that a hint rests on."""
    pieces = []
    for evidence in sorted({hint.evidence for hint in hints if hint.evidence}, key=text.find):
        before, found, after = text.partition(evidence)
        if found:
            pieces += [before, found]
            text = after
    return [*pieces, text]
