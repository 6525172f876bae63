"""The installed distributions, whoever installed them, read from their metadata with no process started."""

from __future__ import annotations

import contextlib
import csv
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from planrun.packages.requirements import applies, named_requirements
from planrun.text import contents_of, decode_file, decode_output

if TYPE_CHECKING:
    from packaging.requirements import Requirement

NATIVE = re.compile(r"\.(so(\.\d+)*|pyd|dll)$", re.IGNORECASE)
# What careless wheels put at the top of site-packages, and nobody imports.
STRAY = frozenset(("test", "tests", "doc", "docs", "example", "examples", "benchmarks", "scripts", "setup", "build"))


@dataclass(frozen=True)
class Distribution:
    name: str  # canonical
    version: str
    info: Path  # its .dist-info or .egg-info

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def folder(self) -> Path:
        return self.info.parent

    def read(self, name: str) -> str:
        """Return the text of one of its metadata files, or nothing."""
        return _read(self.info / name)

    def header(self, key: str) -> list[str]:
        """Return each value of a field of its metadata, such as Provides-Extra."""
        return _values(_headers(self.info), key)

    @cached_property
    def requires(self) -> list[Requirement]:
        """All that it may require, whatever the markers, by canonical names."""
        from importlib.metadata import PathDistribution  # heavy, and `validate` needs none

        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):  # it is damaged, or gone by now
            return list(named_requirements(PathDistribution(self.info).requires or []))
        return []

    def requirements(self, python: str, *extras: str) -> list[Requirement]:
        """Return what it requires under a Python such as 3.12.1, with these extras."""
        return [each for each in self.requires if applies(each, python, extras)]

    def missing_for(self, extra: str, installed: Mapping[str, Distribution], python: str) -> list[str]:
        """Return the names of the packages that only this extra requires, and that are not installed."""
        added = (each for each in self.requirements(python, extra) if not applies(each, python))
        return [each.name for each in added if each.name not in installed]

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
        """Where it was installed from, in pip's form, if that was no index. conda records only its build folder."""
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
        from urllib.request import url2pathname  # heavy: it brings http and ssl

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


def on_search_path(folders: Iterable[str | Path]) -> tuple[list[Distribution], list[Path]]:
    """Return the distributions in the order of the path, and the metadata folders that cannot be read."""
    found, unreadable = [], []
    # A venv's lib64 is a link to its lib.
    for folder in {os.path.realpath(folder): folder for folder in folders}.values():
        for info in sorted([*Path(folder).glob("*.dist-info"), *Path(folder).glob("*.egg-info")]):
            headers = _headers(info)
            names, versions = _values(headers, "Name"), _values(headers, "Version")
            if names and versions and not info.name.startswith("~"):  # pip's name for what it is about to delete
                found.append(Distribution(canonicalize_name(names[0]), versions[0], info))
            else:
                unreadable.append(info)
    return found, unreadable


def by_name(distributions: Sequence[Distribution]) -> dict[str, Distribution]:
    """Index distributions by their names. The first of a name wins, as in an import."""
    return {each.name: each for each in reversed(distributions)}


def installed_on(folders: Iterable[str | Path]) -> dict[str, Distribution]:
    return dict(sorted(by_name(on_search_path(folders)[0]).items()))


def installed_in(venv: Path) -> dict[str, Distribution]:
    return installed_on(site_packages(venv))


def torch_build_in(folders: Iterable[str | Path], torch: Distribution | None) -> dict[str, str]:
    """Return the strings in torch/version.py, such as `cuda`. That needs no torch that can be imported."""
    places = [*folders, *([torch.project] if torch and torch.project else [])]
    text = next(filter(None, (_read(Path(folder, "torch", "version.py")) for folder in places)), "")
    return dict(re.findall(r"""(?m)^(\w+)[^=\n]*= *['"]([^'"]+)""", text))


def python_of(venv: Path) -> str:
    """Return the version of a venv's Python, such as 3.12.1."""
    settings = decode_file((venv / "pyvenv.cfg").read_bytes())
    return str(re.findall(r"^version\w* = (\d+\.\d+\.\d+)", settings, re.MULTILINE)[0])


def has_debris(venv: Path) -> bool:
    """Look for signs of a killed `pip install`: pip moves old files to ~names, and writes RECORD last."""
    return any(
        entry.name.startswith("~") or (entry.suffix == ".dist-info" and not _is_whole(entry))
        for folder in site_packages(venv)
        for entry in folder.iterdir()
    )


def _is_whole(dist_info: Path) -> bool:
    return (dist_info / "RECORD").exists() and (dist_info / "INSTALLER").exists()


def site_packages(venv: Path) -> list[Path]:
    return sorted({*venv.glob("lib/*/site-packages"), *venv.glob("Lib/site-packages")})


def _headers(info: Path) -> str:
    """Return the metadata up to its description. The email parser would take ten times as long."""
    text = _read(info / "METADATA") or _read(info / "PKG-INFO") or _read(info)  # an .egg-info may be one file
    return text.replace("\r\n", "\n").partition("\n\n")[0]


def _values(headers: str, key: str) -> list[str]:
    return re.findall(rf"(?im)^{key}:[ \t]*(.*\S)", headers)


def _read(file: Path) -> str:
    return decode_output(contents_of(file))
