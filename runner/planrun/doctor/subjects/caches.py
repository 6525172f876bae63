"""The folders in which torch and the vendor's libraries keep what they compile and download."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from planrun.backends import sysfs
from planrun.doctor.examination import Examination, Subject
from planrun.finding import Finding, Severity
from planrun.host import WINDOWS
from planrun.text import plural

# By the variable that moves each. Libraries are loaded from the first; the second may be a read-only store.
_COMPILED = {
    "TRITON_CACHE_DIR": "~/.triton/cache",
    "TORCH_EXTENSIONS_DIR": "~/.cache/torch_extensions",
    "TORCHINDUCTOR_CACHE_DIR": "",
}
_OTHERS = {"TORCH_HOME": "~/.cache/torch", "HF_HOME": "~/.cache/huggingface", "TEMP" if WINDOWS else "TMPDIR": ""}
_SHARED_FILE_SYSTEMS = ("nfs", "nfs4", "lustre", "gpfs", "beegfs", "cifs")
_LEAST_FREE_BYTES = 16 << 20
_REFUSED = (
    r"Permission denied|Read-only file system|Access is denied|Not a directory|No space left|failed to map segment"
    r"|filesystem(::|_error| error)|SQLite|database is locked|WinError (3|183|267)\b"
)


def examine(examination: Examination) -> Iterator[Finding]:
    needed = examination.backend.doctor.caches
    for variable, folder in _folders(examination).items():
        nearest = next((each for each in (folder, *folder.parents) if os.path.exists(each)), folder)
        remedy = f"Set {variable} to a folder of your own on a local disk"
        remedy += "." if WINDOWS else f": `export {variable}=/var/tmp/$USER/{variable.lower()}`."
        # The error names the first folder that could not be made, or a file in the cache.
        named = folder if nearest == folder else nearest / folder.relative_to(nearest).parts[0]
        sign = rf"(?m)^(?=.*{re.escape(str(named))}\b).*({_REFUSED})"
        if reason := _why_unusable(nearest, runs_code=variable in _COMPILED):
            is_sure = variable in needed or (variable in _COMPILED and variable in examination.env)
            message = f"the cache {folder} cannot be used"
            yield Finding(message, remedy, f"{nearest} {reason}", Severity.FAULT if is_sure else Severity.WARNING, sign)
        elif variable in needed and (kind := _file_system(nearest)) in _SHARED_FILE_SYSTEMS:
            message = f"the cache {folder} is on a shared file system, where several nodes can corrupt it"
            yield Finding(message, remedy, f"{nearest} is on {kind}", Severity.WARNING, sign)


def _folders(examination: Examination) -> dict[str, Path]:
    env, folders = examination.env, {}
    home = env.get("USERPROFILE" if WINDOWS else "HOME") or os.path.expanduser("~")
    for variable, usual in {**_COMPILED, **examination.backend.doctor.caches, **_OTHERS}.items():
        if env.get("XDG_CACHE_HOME") and variable not in examination.backend.doctor.caches:
            usual = usual.replace("~/.cache", env["XDG_CACHE_HOME"])
        if written := env.get(variable) or usual:
            folders[variable] = Path(os.path.abspath(home + written[1:] if written.startswith("~/") else written))
    return folders


def _why_unusable(folder: Path, *, runs_code: bool) -> str:
    """Return why a cache cannot be kept in an existing folder, or "". It leaves no file there."""
    if not os.path.isdir(folder):
        return "is not a folder"
    if sys.platform == "win32":
        try:  # os.access does not read a folder's ACL
            os.close(os.open(folder / f".planrun-{os.urandom(4).hex()}", os.O_CREAT | os.O_TEMPORARY))
        except OSError:
            return "is not writable for this account"
    elif not os.access(folder, os.W_OK | os.X_OK):
        return "is not writable for this account"
    elif runs_code and os.statvfs(folder).f_flag & os.ST_NOEXEC:
        return "is mounted noexec, so no library can be loaded from it"
    usage = shutil.disk_usage(folder)
    return "is on a full disk" if usage.total and usage.free < _LEAST_FREE_BYTES else ""


def _file_system(folder: Path) -> str:
    mounts = dict(re.findall(r"(?m)^\S+ (\S+) (\S+)", sysfs.read(sysfs.at("proc/mounts"))))
    real = folder.resolve()
    return next((str(mounts[str(each)]) for each in (real, *real.parents) if str(each) in mounts), "")


SUBJECT = Subject(
    examine, lambda examination: plural(len(_folders(examination)), "folder"), _REFUSED, of_machine=True, per_step=True
)
