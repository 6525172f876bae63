"""Requirements files, read with the files that they name, and the sources that they set."""

from __future__ import annotations

import argparse
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from planrun.packages.install_request import InstallRequest, is_url
from planrun.packages.requirements import requirement_lines


class Line(NamedTuple):
    """A requirement or an option, which means the same in a file in any folder."""

    text: str
    is_constraint: bool


def lines_of_files(request: InstallRequest, env: Mapping[str, str]) -> list[Line]:
    """Return the lines of a request's requirements and constraints files, with each -r and -c written out."""
    files = [*((file, True) for file in request.all_constraints), *((file, False) for file in request.requirements)]
    return [line for file, is_constraint in files for line in _lines(file, is_constraint, env, ())]


def requested_lines(request: InstallRequest, env: Mapping[str, str]) -> list[str]:
    """Return the request's packages, and the lines of its files that are no constraints."""
    return [*request.packages, *(line.text for line in lines_of_files(request, env) if not line.is_constraint)]


def with_sources_of(lines: Sequence[Line], request: InstallRequest, env: Mapping[str, str]) -> InstallRequest:
    """Return the request with the sources that these lines set, for a command of pip that reads no such file."""
    for line in lines:
        options, settings = _options(line.text, env), dict(request.settings)
        if options.index_url:  # it replaces all the indexes so far
            settings.pop("extra-index-url", None)
            request = replace(request, index_url=options.index_url, extra_index_urls=())
        if options.no_index:
            settings["no-index"] = "1"
        if options.trusted_host:
            settings["trusted-host"] = " ".join([*request.listed("trusted-host"), *options.trusted_host])
        request = replace(
            request,
            settings=settings,
            extra_index_urls=(*request.extra_index_urls, *options.extra_index_url),
            find_links=(*request.find_links, *options.find_links[:1]),
            pre=request.pre or options.pre,
        )
    return request


def _lines(file: str, is_constraint: bool, env: Mapping[str, str], parents: Sequence[str]) -> Iterator[Line]:
    if not os.path.isfile(file) or file in parents:  # pip fetches it, or says what is wrong
        yield Line(f"-r {shlex.quote(file)}", is_constraint)
        return
    for text in "\n".join(requirement_lines((), [file])).replace("\\\n", " ").splitlines():
        options = _options(text, env)
        if nested := options.requirement or options.constraint:
            place = nested if is_url(nested) else os.path.abspath(Path(file).parent / nested)
            yield from _lines(place, not options.requirement, env, [*parents, file])
        elif options.find_links and os.path.exists(links := Path(file).parent / options.find_links[0]):
            first = f"--find-links {shlex.quote(os.path.abspath(links))}"  # pip takes a line's first alone
            yield Line(f"{first} {text}", is_constraint)
        else:
            yield Line(text, is_constraint)


def _options(text: str, env: Mapping[str, str]) -> argparse.Namespace:
    """Read a line's options as pip does. A requirement has none, nor has a line that pip would refuse."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for names in (("-r", "--requirement"), ("-c", "--constraint"), ("-i", "--index-url")):
        parser.add_argument(*names)
    for repeatable in (("-f", "--find-links"), ("--extra-index-url",), ("--trusted-host",)):
        parser.add_argument(*repeatable, action="append", default=[])
    for switch in ("--no-index", "--pre"):
        parser.add_argument(switch, action="store_true")
    expanded = re.sub(r"\$\{([A-Z0-9_]+)\}", lambda found: env.get(found[1]) or found[0], text)
    try:
        return parser.parse_known_args(shlex.split(expanded) if text.startswith("-") else [])[0]
    except (argparse.ArgumentError, ValueError):
        return parser.parse_args([])
