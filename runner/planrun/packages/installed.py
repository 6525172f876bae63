"""The distributions on an interpreter's search path, whoever installed them, with their files and modules."""

from __future__ import annotations

import contextlib
import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from importlib.metadata import PathDistribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from planrun.packages.distributions import as_requirement
from planrun.text import decode_output

NATIVE = re.compile(r"\.(so(\.\d+)*|pyd|dll)$", re.IGNORECASE)
# What careless wheels put at the top of site-packages, and nobody imports.
STRAY = frozenset(("test", "tests", "doc", "docs", "example", "examples", "benchmarks", "scripts", "setup", "build"))


class Distribution:
    """One .dist-info or .egg-info. Raises ValueError if its metadata cannot be read."""

    def __init__(self, info: Path) -> None:
        self.info = info
        self.folder = info.parent
        try:
            found = PathDistribution(info)
            metadata, lines = found.metadata, found.requires or []
            name, version = ((metadata.get_all(key) or [""])[0] for key in ("Name", "Version"))
        except (OSError, TypeError, AttributeError):  # which of these a missing file gives depends on the Python
            name = version = ""
        if not name or not version or info.name.startswith("~"):  # pip's name for what it is about to delete
            raise ValueError("it has no name and version")
        self.name: str = canonicalize_name(str(name))
        self.version = str(version)
        self._requirement_lines = lines

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def read(self, name: str) -> str:
        """Return the text of one of its metadata files, or nothing."""
        try:
            return decode_output((self.info / name).read_bytes())
        except OSError:
            return ""

    @cached_property
    def _requirements(self) -> list[Requirement]:
        return list(filter(None, map(as_requirement, self._requirement_lines)))

    def requirements(self, markers: Mapping[str, str], extra: str = "") -> Iterator[Requirement]:
        """Return what it requires where these markers hold, with an extra or without."""
        for requirement in self._requirements:
            with contextlib.suppress(ValueError, KeyError):  # a marker that cannot be evaluated
                if not requirement.marker or requirement.marker.evaluate({**markers, "extra": extra}):
                    yield requirement

    @cached_property
    def record(self) -> dict[str, str]:
        """The hashes of the files that were installed in `folder`, by their paths in it."""
        try:
            rows = [[*row, ""] for row in csv.reader(self.read("RECORD").replace("\\", "/").splitlines()) if row]
        except csv.Error:
            return {}
        return {row[0]: row[1] for row in rows if not row[0].endswith(".pyc") and not row[0].startswith(("..", "/"))}

    @cached_property
    def installer(self) -> str:
        return self.read("INSTALLER").strip()

    @cached_property
    def url(self) -> str:
        """Where it was installed from, in pip's form, if that was no index. conda's name the builder's folder."""
        with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
            origin = json.loads(self.read("direct_url.json"))
            vcs = origin.get("vcs_info")
            url = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"]
            folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
            return "" if self.installer == "conda" else f"{url}{folder}"
        return ""

    @cached_property
    def project(self) -> Path | None:
        """The folder that an editable install points to."""
        with contextlib.suppress(ValueError, LookupError, TypeError):
            origin = json.loads(self.read("direct_url.json"))
            if origin["dir_info"]["editable"]:
                return Path(url2pathname(urlsplit(origin["url"]).path))
        return None

    @cached_property
    def modules(self) -> list[str]:
        """Its outermost modules. For a namespace package these are the regular packages in it."""
        if self.project or not self.record:
            names = self.read("top_level.txt").split() or [self.name.replace("-", "_")]
            return [name for name in names if name.isidentifier() and name not in STRAY]
        found = set()
        for path in self.record:
            *folders, file = path.split("/")
            if file == "__init__.py" or (not folders and file.endswith((".py", ".so", ".pyd"))):
                found.add(tuple(folders or [file.partition(".")[0]]))
        outermost = (parts for parts in found if not any(parts[:end] in found for end in range(1, len(parts))))
        return sorted(".".join(p) for p in outermost if all(map(str.isidentifier, p)) and p[0] not in STRAY)

    @cached_property
    def native_files(self) -> list[Path]:
        """Its shared libraries and extension modules, as far as they exist."""
        if self.record and not self.project:
            paths: Iterable[Path] = (self.folder / path for path in self.record if NATIVE.search(path))
        else:
            roots = [self.project, self.project / "src"] if self.project else [self.folder]
            patterns = [pattern for name in self.modules for pattern in (f"{name}/**/*", f"{name}.*")]
            paths = (path for root in roots for pattern in patterns for path in sorted(root.glob(pattern)))
        return [path for path in paths if NATIVE.search(path.name) and os.path.isfile(path)]


def on_search_path(folders: Iterable[str]) -> tuple[list[Distribution], list[Path]]:
    """Return the distributions in the order of the path, and the metadata folders that cannot be read."""
    found, unreadable = [], []
    # A venv's lib64 is a link to its lib.
    for folder in {os.path.realpath(folder): folder for folder in folders}.values():
        for info in sorted([*Path(folder).glob("*.dist-info"), *Path(folder).glob("*.egg-info")]):
            try:
                found.append(Distribution(info))
            except ValueError:
                unreadable.append(info)
    return found, unreadable
