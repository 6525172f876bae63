"""A run's place for venvs and scratch files. Runs of one plan at the same time get one each."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from planrun.errors import UsageError
from planrun.host.files import file_name_for, remove_tree

_MARK = ".planrun-workspace"  # it holds the working folder that the workspace serves
_LOCK = ".lock"
# hipcc, nvcc and Inductor hand paths to a shell or split them. On Windows, ROCm's longest names leave 50 characters.
_SAFE_PATH = re.compile(r"(?=.{,50}$)[A-Za-z]:[\w.+\\-]*" if sys.platform == "win32" else r"[\w.+/-]*", re.ASCII)


class Workspace(NamedTuple):
    work_dir: Path
    lasting_dir: Path


def workspace_path(plan_name: str) -> Path:
    """Choose the folder: in PLANRUN_SCRATCH, else in .planrun/, or a fallback if that path would break build tools."""
    if named := os.environ.get("PLANRUN_SCRATCH"):
        return Path(os.path.abspath(named), file_name_for(plan_name))
    near = Path(os.path.abspath(".planrun"), file_name_for(plan_name))
    places = (near, *(fallback / _short_hash(near) for fallback in _fallback_folders()))
    return next((place for place in places if _suits_build_tools(place)), near)


def folders_in(path: Path) -> Workspace:
    return Workspace(path / "work", path / "kept")


@contextlib.contextmanager
def claim_workspace(plan_name: str) -> Iterator[Workspace]:
    """Lock the plan's workspace, or the next like it, and empty its scratch folder."""
    path = workspace_path(plan_name)
    with contextlib.ExitStack() as stack:
        try:
            if path.parent in _fallback_folders():
                _prepare_fallback(path.parent)
            path, lock = _first_free(path)
            stack.callback(lock.release)
            workspace = folders_in(path)
            remove_tree(workspace.work_dir)
            workspace.work_dir.mkdir()
        except OSError as error:
            message = f"cannot use the scratch folder {path}: {error.strerror}; PLANRUN_SCRATCH can name another"
            raise UsageError(message) from None
        yield workspace


def _fallback_folders() -> list[Path]:
    """List the folders to fall back on. The second is for a user whose name has a character that breaks tools."""
    home = Path(os.path.expanduser("~"))
    if sys.platform == "win32":
        return [home / ".planrun", Path(home.anchor, f"planrun-{_short_hash(home)}")]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache")
    return [cache.absolute() / "planrun", Path(f"/var/tmp/planrun-{os.getuid()}")]


def _suits_build_tools(path: Path) -> bool:
    if not _SAFE_PATH.fullmatch(str(path)):
        return False
    if sys.platform == "linux":
        existing = next(folder for folder in path.parents if os.path.exists(folder))
        return os.access(existing, os.W_OK) and not os.statvfs(existing).f_flag & os.ST_NOEXEC
    return True


def _prepare_fallback(fallback: Path) -> None:
    """Make the folder the user's alone, and delete the workspaces whose working folders are gone."""
    fallback.mkdir(mode=0o700, parents=True, exist_ok=True)
    if sys.platform != "win32" and fallback.lstat().st_uid != os.getuid():
        raise UsageError(f"the scratch folder {fallback} belongs to another user; PLANRUN_SCRATCH can name another")
    for mark in list(fallback.glob(f"*/{_MARK}")):
        with contextlib.suppress(OSError):  # as when another host, whose folder we cannot see, holds the lock
            if (served := mark.read_bytes()) and not os.path.exists(served):
                with FileLock(mark.with_name(_LOCK), timeout=0):
                    remove_tree(mark.parent)


def _first_free(wanted: Path) -> tuple[Path, FileLock]:
    for number in itertools.count(1):
        path = wanted if number == 1 else wanted.with_name(f"{wanted.name}+{number}")
        path.mkdir(parents=True, exist_ok=True)
        if not (path / _MARK).exists() and any(path.iterdir()):
            continue  # the user's own
        (path / _MARK).touch()
        lock = FileLock(path / _LOCK)
        with contextlib.suppress(Timeout):
            lock.acquire(blocking=False)
            (path / _MARK).write_bytes(os.getcwdb())
            (path / ".gitignore").write_text("*\n")
            return path, lock
    raise AssertionError


def _short_hash(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
