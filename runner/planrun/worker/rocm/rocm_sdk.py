"""Task: finish the development tree that `rocm-sdk init` unpacked, and list what it still lacks.

`init` exits 0 after two kinds of loss. Without the right to make symbolic links, it stops at the first link that is not
to a file, and deletes its archive. On Windows it also passes over a device file if the path to it, with every `..`
still in, is too long. Hard links need neither the right nor the `..`.
"""

from __future__ import annotations

import contextlib
import csv
import json
import os
import shutil
import tarfile
from pathlib import Path

from ..protocol import Passed, Task


def run(task: Task) -> Passed:
    root, archive, record = (Path(task.settings[key]) for key in ("root", "archive", "record"))
    added = 0
    if archive.exists():
        names, added = _unpack_the_rest(archive, root)
        _record(record, root, names)
        archive.unlink()
    recorded = [row[0] for row in _rows(record) if row[0].startswith(f"{root.name}/")]
    missing = [name for name in recorded if not os.path.lexists(root.parent / name)]
    # `init` records each link before it tries to make it.
    stopped_at_link = bool(missing) and missing == recorded[-1:]
    missing = [name.partition("/")[2] for name in missing]
    device_files = _device_files(root, task.settings["manifests"])
    added += sum(_link(source, root / name) for name, source in device_files.items())
    if lost := [name for name in device_files if not os.path.lexists(root / name)]:
        missing, stopped_at_link = [*missing, *lost], False
    return Passed(f"{added} added", data={"added": added, "missing": missing, "stopped_at_link": stopped_at_link})


def _unpack_the_rest(archive: Path, root: Path) -> tuple[list[str], int]:
    """Unpack what is not there yet. Return the names of all that the tree should hold, and how many were added."""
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
                    # Write under another name first, or the next run could mistake half a file for a whole one.
                    with open(partial := archive.with_name(f"part{archive.suffix}"), "wb") as file:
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
    """Mirror a file or a folder at `path` with hard links, and return how many were made."""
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


def _rows(record: Path) -> list[list[str]]:
    text = record.read_text(encoding="utf-8") if record.exists() else ""
    return [row for row in csv.reader(text.splitlines()) if row]


def _record(record: Path, root: Path, names: list[str]) -> None:
    """Make RECORD list the tree as it should be, so that an installer removes it and a later run can check it."""
    rows = [row for row in _rows(record) if not row[0].startswith(f"{root.name}/")]
    with open(record, "w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([*rows, *([name, "", ""] for name in names)])


def _device_files(root: Path, manifests: list[str]) -> dict[str, Path]:
    """Return the files that the device wheels' manifests put in the tree, each with its source."""
    files = {}
    for name in manifests:
        for link in json.loads((root.parent / name).read_bytes()).get("links", []):
            files[link["relpath"]] = Path(os.path.normpath((root / link["relpath"]).parent / link["target"]))
    return files
