"""Writing, naming and removing files safely on both systems."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import stat
import tempfile
import time
import zlib
from pathlib import Path

from planrun.host import WINDOWS

_LONGEST_NAME = 60
# On Windows a reader or a virus scanner blocks a rename for as long as it has the file open.
_RENAME_RETRIES = 40 if WINDOWS else 0
_LONGEST_TICK_SECONDS = 2  # of FAT. Lustre keeps whole seconds, and a local disk ticks within 16 ms
_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file so that a reader sees the old one or the new one, never a part."""
    partial = path.with_name(f".{path.name}.part")
    try:
        partial.write_bytes(data)
        for _ in range(_RENAME_RETRIES):
            with contextlib.suppress(PermissionError):
                return os.replace(partial, path)
            time.sleep(0.05)
        return os.replace(partial, path)
    except OSError:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise


def next_file_time(folder: Path) -> int:
    """Wait for the clock of the folder's file system to tick, and return its time in nanoseconds.

    Every file written so far is older, and none written later is. No reading of this machine's clock divides them so,
    since file times are coarser, and may be a server's.
    """
    first, deadline = _new_file_time(folder), time.monotonic() + _LONGEST_TICK_SECONDS
    while (now := _new_file_time(folder)) == first and time.monotonic() < deadline:
        time.sleep(0.002)
    return now


def _new_file_time(folder: Path) -> int:
    with tempfile.TemporaryFile(dir=folder) as file:
        return os.fstat(file.fileno()).st_mtime_ns


def file_name_for(text: str) -> str:
    """Return a name that any file system takes, and that differs for different texts even if case is ignored."""
    name = re.sub(r"[^a-z0-9_.-]+", "-", text.lower()).strip(".-")[:_LONGEST_NAME]
    if name == text and not _DEVICE_NAME.match(name):
        return name
    return f"{name.replace('.', '_')}-{zlib.crc32(text.encode('utf-8', 'surrogatepass')):08x}".lstrip("-")


def remove_tree(folder: Path) -> None:
    """Remove a folder if it is there, read-only parts too. Links are removed, never followed."""
    if folder.is_symlink():
        folder.unlink()
        return
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    for parent, folders, files in os.walk(folder):
        blockers = folders + files if WINDOWS else folders  # only Windows keeps a read-only file
        for name in blockers:
            if not os.path.islink(path := os.path.join(parent, name)):
                os.chmod(path, stat.S_IRWXU)
    shutil.rmtree(folder)
