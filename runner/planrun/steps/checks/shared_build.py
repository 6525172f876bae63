"""Shares one build of an extension among all the checks of a run that would make the same one."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from planrun.engine.context import StepContext


def join_build(step: StepContext, original: Path, sources: Sequence[Path]) -> dict[str, str]:
    """Return the worker's settings: `record`, the file for the build's result, and `path`, if this check must build.

    `sources` are the parts of `original` to copy. If another check is building them, this one waits for its record, and
    takes over if that check ends without one, as at its time-out.
    """
    from filelock import FileLock, Timeout  # heavy, and `validate` needs none

    folder = step.work_dir / ".builds"
    folder.mkdir(exist_ok=True)
    identity = _identity(step, sources)
    records = (folder / f"{identity}-{number}.json" for number in itertools.count())
    record = next(each for each in records if not each.exists() or not _was_modified(each, original, sources))
    lock = FileLock(record.with_suffix(".lock"), thread_local=False)

    def try_to_lock() -> bool:
        with contextlib.suppress(Timeout):
            step.hold(lock.acquire(timeout=0))
        return lock.is_locked

    step.wait_for(lambda: record.exists() or try_to_lock(), "another check was building the extension")
    if not lock.is_locked:
        return {"record": str(record)}
    # A folder of its own, since a check that ended with no record may have left half a build.
    copy = Path(tempfile.mkdtemp(dir=folder), "source")
    _copy(original, sources, copy)
    return {"record": str(record), "path": str(copy)}


def _was_modified(record: Path, original: Path, sources: Sequence[Path]) -> bool:
    """Return whether a check has changed or removed one of the copied sources since the build ended."""
    copy, built = Path(json.loads(record.read_bytes())["folder"]), record.stat().st_mtime_ns
    files = (copy / source.relative_to(original) for source in sources if source.is_file())
    return any(not file.exists() or file.stat().st_mtime_ns > built for file in files)


def _copy(original: Path, sources: Sequence[Path], copy: Path) -> None:
    """Copy the sources, and make them writable."""
    copy.mkdir()
    for source in sources:
        target = copy / source.relative_to(original)
        with contextlib.suppress(FileNotFoundError):  # the folder may hold another run's reports, which come and go
            if source.is_dir():
                target.mkdir()
            else:
                shutil.copyfile(source, target)
                target.chmod(source.stat().st_mode | 0o200)


def _identity(step: StepContext, sources: Sequence[Path]) -> str:
    """Hash everything that a build depends on."""
    masks = step.machine.mask_variables  # which card it is matters only through its architecture
    facts = [
        step.python,
        step.generation,  # an install may have changed torch, and a retry must not reuse the failed build
        sorted((name, value) for name, value in step.env.items() if name not in masks),
        sorted({step.gpu_arch, *(gpu.arch for gpu in step.gpus)}),
        [(str(path), _content(path)) for path in sources],
    ]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]


def _content(path: Path) -> str:
    with contextlib.suppress(FileNotFoundError):
        if path.is_file():
            return hashlib.sha256(path.read_bytes()).hexdigest()
    return ""
