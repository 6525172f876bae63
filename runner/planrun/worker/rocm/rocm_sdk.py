"""The tasks before and after `rocm-sdk init`.

`init` exits 0 after two kinds of loss. Without the right to make symbolic links, it stops at the first link that is not
to a file, and deletes its archive. On Windows it also passes over a device file if the path to it, with every `..`
still in, is too long. Hard links need neither the right nor the `..`.
"""

from __future__ import annotations

import contextlib
import csv
import json
import os
import re
import shutil
import tarfile
from importlib import metadata
from pathlib import Path

from ..protocol import Passed, Task

_ARCHIVE_FOLDER = "rocm_sdk_devel"
_KEPT = ".kept-by-planrun"


def list_packages(task: Task) -> Passed:
    """List the packages without importing any, and keep the archive that `rocm-sdk init` will delete."""
    found: dict[str, metadata.Distribution] = {}
    for package in metadata.distributions():
        found.setdefault(re.sub(r"[-_.]+", "-", package.metadata["Name"] or "").lower(), package)
    data = {
        "versions": {name: package.version for name, package in found.items()},
        "requires": {name: found[name].requires or [] for name in ("rocm", "torch") if name in found},
    }
    if "rocm-sdk-devel" in found:
        _keep_archive(found["rocm-sdk-devel"])
    return Passed(f"{len(found)} packages", data=data)


def _keep_archive(devel: metadata.Distribution) -> None:
    """Give the archive a second name, if it is still packed. That takes no space, and outlasts an interrupted run."""
    folder = Path(str(devel.locate_file(_ARCHIVE_FOLDER)))
    for archive in (folder / "_devel.tar", folder / "_devel.tar.xz"):
        if archive.exists():
            for stale in folder.glob(f"*{_KEPT}"):
                stale.unlink()
            os.link(archive, _kept_archive(devel))


def _kept_archive(devel: metadata.Distribution) -> Path:
    return Path(str(devel.locate_file(f"{_ARCHIVE_FOLDER}/{devel.version}{_KEPT}")))


def finish_tree(task: Task) -> Passed:
    """Finish the development tree that `rocm-sdk init` unpacked, and list what it still lacks."""
    root, devel = Path(task.settings["root"]), metadata.distribution("rocm-sdk-devel")
    added = 0
    if (archive := _kept_archive(devel)).exists():
        names, added = _unpack_the_rest(archive, root)
        _record(next(root.parent.glob("rocm_sdk_devel-*.dist-info/RECORD")), root, names)
        archive.unlink()
    recorded = [row[0] for row in _rows(devel) if row[0].startswith(f"{root.name}/")]
    missing = [name for name in recorded if not os.path.lexists(root.parent / name)]
    # `init` records each link before it tries to make it.
    stopped_at_link = bool(missing) and missing == recorded[-1:]
    missing = [name.partition("/")[2] for name in missing]
    device_files = _device_files(root)
    added += sum(_link(source, root / name) for name, source in device_files.items())
    if lost := [name for name in device_files if not os.path.lexists(root / name)]:
        missing, stopped_at_link = [*missing, *lost], False
    return Passed(f"{added} added", data={"added": added, "missing": missing, "stopped_at_link": stopped_at_link})


def _unpack_the_rest(archive: Path, root: Path) -> tuple[list[str], int]:
    """Unpack what is not there yet. Give the names of all that the tree should hold, and how many were added."""
    names, added = [], 0
    links: dict[str, Path] = {}
    with tarfile.open(archive) as members:
        for member in members:
            path = Path(os.path.normpath(root.parent / member.name))
            if root not in path.parents:
                continue
            if member.issym():
                links[member.name] = Path(os.path.normpath(path.parent / member.linkname))
            elif contents := members.extractfile(member):
                names.append(member.name)
                if not os.path.lexists(path):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    # Under another name first: the next run would take a file that was cut short for a whole one.
                    with open(partial := archive.with_name(f"part{_KEPT}"), "wb") as file:
                        shutil.copyfileobj(contents, file)
                    partial.chmod(member.mode | 0o600)
                    partial.replace(path)
                    added += 1
    # A link may lead to another that comes later. Those to packages that are not installed lead nowhere, and stay out.
    while made := sum(_link(source, root.parent / name) for name, source in links.items()):
        added += made
    names += [name for name, source in links.items() if source.exists() or os.path.lexists(root.parent / name)]
    return names, added


def _link(source: Path, path: Path) -> int:
    """Make the path show what the source holds, with hard links alone. Give how many that took."""
    if path.is_symlink() or source == path or source in path.parents:
        return 0
    with contextlib.suppress(OSError):  # the caller then finds the path missing, and says so
        if source.is_dir():
            path.mkdir(parents=True, exist_ok=True)
            return sum(_link(entry, path / entry.name) for entry in source.iterdir())
        if source.is_file() and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            os.link(source, path)
            return 1
    return 0


def _rows(package: metadata.Distribution) -> list[list[str]]:
    # Not `package.files`, which from Python 3.12 leaves out the very files that are missing.
    return [row for row in csv.reader((package.read_text("RECORD") or "").splitlines()) if row]


def _record(record: Path, root: Path, names: list[str]) -> None:
    """Make RECORD list the tree as it should be, so that an installer removes it and a later run can check it."""
    with open(record, encoding="utf-8", newline="") as file:
        rows = [row for row in csv.reader(file) if row and not row[0].startswith(f"{root.name}/")]
    with open(record, "w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([*rows, *([name, "", ""] for name in names)])


def _device_files(root: Path) -> dict[str, Path]:
    """Return the files that the device wheels' manifests put in the tree, each with its source."""
    files = {}
    for package in metadata.distributions(path=[str(root.parent)]):
        if not (package.metadata["Name"] or "").replace("_", "-").startswith("rocm-sdk-device"):
            continue
        for name, *_ in _rows(package):
            if Path(name).match(".devel_links/*.json"):
                for link in json.loads((root.parent / name).read_bytes()).get("links", []):
                    files[link["relpath"]] = Path(os.path.normpath((root / link["relpath"]).parent / link["target"]))
    return files
