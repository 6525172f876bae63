"""Reading what pip and uv print."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

_MESSAGE_LIMIT = 300
_MISSING_EXTRA = re.compile(
    r"^WARNING: (?P<pip_package>\S+ \S+) does not provide the extra '(?P<pip_extra>[^']+)'"
    r"|^warning: The package `(?P<uv_package>[^`]+)` does not have an extra named `(?P<uv_extra>[^`]+)`",
    re.MULTILINE,
)
_EXCEPTION = re.compile(r"^\s*((?:\w+\.)*\w*(?:Error|Exception): .+)$", re.MULTILINE)
_BUILD_FAILED = re.compile(
    r"Failed to (?:download and )?build|build backend returned an error|did not run successfully"
)
_FETCHED = re.compile(
    r"^ *(?:Downloading|Using cached) (?:\S*/)?([\w.-]+?)-(\d[^-\s]*?)(?:-|\.tar|\.zip)", re.MULTILINE
)


def warned_extras(output: str) -> Iterator[tuple[str, str]]:
    """Yield each package, with its version, and the extra that the installer warned it lacks."""
    for found in _MISSING_EXTRA.finditer(output):
        yield found["pip_package"] or found["uv_package"].replace("==", " "), found["pip_extra"] or found["uv_extra"]


def is_failed_build(output: str) -> bool:
    """Return whether an installer chose its packages, and then could not build one."""
    return _BUILD_FAILED.search(output) is not None


def is_backtracking(output: str) -> bool:
    """Return whether pip has met a conflict. Older pips say so only once they have downloaded every version."""
    versions = set(_FETCHED.findall(output))
    return "pip is looking at multiple versions" in output or len(versions) > len(dict(versions))


def cause_of_failure(installer: str, output: str) -> str:
    """Return the cause in one line of the installer's own words, or "" if it gave none."""
    cause = _cause_from_uv(output) if installer == "uv" else _cause_from_pip(output)
    if is_failed_build(output) and (raised := _EXCEPTION.findall(output)):
        cause = f"{cause}: {raised[-1]}"
    # Cut between words: half a secret would not be redacted.
    return textwrap.shorten(cause, _MESSAGE_LIMIT, placeholder=" ...", break_on_hyphens=False)


def _cause_from_uv(output: str) -> str:
    chain = re.findall(
        r"^\s*(?:error:|cause:|Caused by:|\u00d7|[\u251c\u2570]\u2500\u25b6) (.+(?:\n +And because .+)*)$",
        output,
        re.MULTILINE,
    )
    if not chain:
        return ""
    first, last = str(chain[0]), str(chain[-1])
    if first.startswith("No solution found"):
        return last
    if _BUILD_FAILED.search(first):
        return first
    subject = next((link for link in chain if link.startswith("Failed to fetch")), first)
    return last if subject == last else f"{subject}: {last}"


def _cause_from_pip(output: str) -> str:
    # pip goes on after an index that it cannot reach, and ends by saying only that it found no version.
    if "from versions: none" in output:
        if unreachable := re.findall(r"connection broken by '(.+)': (\S+)$", output, re.MULTILINE):
            reason, page = unreachable[-1]
            return f"cannot fetch {page}: {re.sub(r'<[^<>]* at 0x[^<>]*>[:,] ?', '', reason)}"
        if refused := re.search(r"Could not fetch URL (\S+): (?:.*Caused by )?(.+) - skipping", output):
            return f"cannot fetch {refused[1]}: {refused[2]}"
    if conflict := re.search(r"The conflict is caused by:\s*\n((?: +\S.*\n)+)", output):
        return "conflict: " + "; ".join(line.strip() for line in conflict[1].splitlines())
    if build := re.search(r"\S.*did not run successfully", output):
        return build[0].lstrip("\u00d7? ")
    errors = re.findall(r"^(?:ERROR|error): (?!Ignored the following)(.+)$", output, re.MULTILINE)
    return str(errors[0]) if errors else ""
