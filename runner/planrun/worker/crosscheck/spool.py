"""The folder through which the watched processes, their judges and the runner talk. It needs no torch."""

from __future__ import annotations

import contextlib
import json
import mmap
import os
import re
import sys
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

VARIABLE = "PLANRUN_CROSSCHECK"  # holds the device's type, a colon and the folder
RIGHT, WRONG, UNJUDGED = "right", "wrong", "unjudged"
NEEDLESS = "needless"  # why a call goes unchecked that is its own reference, as one in float64 on the CPU is

_MOST_RECORDS, _MOST_BYTES = 256, 1 << 30  # that may wait for a judge; then the program waits
_RUNNING_BYTES, _SLOT_BYTES, _SLOTS = 1024, 256, 8192
# The variables that choose a library or its kernels.
_OF_THE_STACK = re.compile(
    r"(PY)?TORCH_|CU(DA|DNN|BLAS)|NVIDIA_|HIP|HSA_|ROC|MIOPEN_|AMD_|ONE(DNN|API)_|DNNL_|MKL_|ATEN_|SYCL_|ZE_|DISABLE_ADDMM"
    r"|(LD_LIBRARY_|PYTHON)?PATH$|LD_PRELOAD$"
)


class Stack(NamedTuple):
    """How to start a process that has the program's torch."""

    python: str
    env: dict[str, str]

    @classmethod
    def of_this_process(cls) -> Stack:
        return cls(sys.executable, {name: os.environ[name] for name in os.environ if _OF_THE_STACK.match(name)})


class Verdict(NamedTuple):
    """What a judge has made of a record."""

    operator: str
    dtype: str
    status: str
    message: str = ""  # what is wrong, or why it was not judged
    details: str = ""
    title: str = ""  # the call's type and shapes
    place: str = ""
    when: float = 0.0
    not_finite: str = ""  # "NaN" or "infinity", if the call gave one that its inputs do not explain
    record: str = ""  # the file of a wrong call
    stack: Any = None  # and the Stack of its process


class Count(NamedTuple):
    """What a ledger counts calls by."""

    operator: str  # empty for what is no operator, such as a graph
    dtype: str
    unchecked: str  # why, or empty


class Ledger:
    """One process's counts of calls, and the call that is running. It is a mapped file, so it outlasts a crash."""

    def __init__(self, folder: Path) -> None:
        with (folder / f"{uuid.uuid4().hex}.ledger").open("w+b") as file:
            file.truncate(_RUNNING_BYTES + _SLOT_BYTES * _SLOTS)
            self._bytes = mmap.mmap(file.fileno(), 0)
        self.counts = memoryview(self._bytes).cast("q")
        self._slots: dict[Count, int] = {}

    def slot(self, count: Count) -> int:
        """Return the index in `counts` of this kind of call."""
        if count not in self._slots:
            start = _RUNNING_BYTES + _SLOT_BYTES * min(len(self._slots), _SLOTS - 1)
            self._slots[count] = start // 8
            self._bytes[start + 8 : start + _SLOT_BYTES] = _padded("\t".join(count), _SLOT_BYTES - 8)
        return self._slots[count]

    def add(self, count: Count) -> None:
        self.counts[self.slot(count)] += 1

    def begin(self, running: bytes) -> None:
        """Take what `running` has made."""
        self._bytes[: len(running)] = running

    def end(self) -> None:
        self._bytes[0] = 0

    @staticmethod
    def running(call: str) -> bytes:
        return _padded(call, _RUNNING_BYTES).rstrip(b"\0") + b"\0"


class Spool:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._waiting = self.folder / "waiting"

    def make(self) -> None:
        self._waiting.mkdir(parents=True)

    def announce(self) -> None:
        """Say that this process has imported torch."""
        self._put(self.folder / f"{time.time_ns()}-{os.getpid()}.stack", json.dumps(Stack.of_this_process()).encode())

    def first_stack(self) -> Stack | None:
        first = min(self.folder.glob("*.stack"), default=None)
        return Stack(*json.loads(first.read_bytes())) if first else None

    def send(self, record: bytes | memoryview) -> None:
        while not self.is_closed and self._is_full():
            time.sleep(0.01)
        self._put(self._waiting / f"{time.time_ns()}-{uuid.uuid4().hex}-{len(record)}", record)

    def take(self, held: Path) -> bool:
        """Move the oldest record to `held`. Return False if none waits."""
        for name in sorted(os.listdir(self._waiting)):
            # Windows lets two processes rename one file, so the first to make the claim has it.
            with contextlib.suppress(FileExistsError, PermissionError):
                (claim := self.folder / f"{name}.claim").touch(exist_ok=False)
                try:
                    os.replace(self._waiting / name, held)
                except FileNotFoundError:
                    continue
                finally:
                    claim.unlink()
                return True
        return False

    def close(self) -> None:
        """Say that no more records will come."""
        (self.folder / "closed").touch()

    @property
    def is_closed(self) -> bool:
        return (self.folder / "closed").exists()

    def tell(self, judge: str, verdict: Verdict) -> None:
        with (self.folder / f"{judge}.verdicts").open("ab", buffering=0) as file:
            file.write(f"{json.dumps(verdict)}\n".encode())

    def verdicts(self) -> Iterator[Verdict]:
        for path in self.folder.glob("*.verdicts"):
            with path.open("rb") as file:
                yield from (Verdict(*json.loads(line)) for line in file if line.endswith(b"\n"))

    def counts(self) -> Counter[Count]:
        counts = Counter[Count]()
        for data in (path.read_bytes() for path in self.folder.glob("*.ledger")):
            for start in range(_RUNNING_BYTES, len(data), _SLOT_BYTES):
                if not (label := _text(data[start + 8 : start + _SLOT_BYTES])):
                    break
                counts[Count(*label.split("\t"))] += int.from_bytes(data[start : start + 8], sys.byteorder)
        return +counts

    def running(self) -> list[str]:
        """Return the calls that were begun and never ended."""
        calls = (_text(path.read_bytes()[:_RUNNING_BYTES]) for path in self.folder.glob("*.ledger"))
        return sorted(set(filter(None, calls)))

    def _is_full(self) -> bool:
        sizes = [int(name.rpartition("-")[2]) for name in os.listdir(self._waiting)]
        return len(sizes) >= _MOST_RECORDS or sum(sizes) >= _MOST_BYTES

    def _put(self, path: Path, data: bytes | memoryview) -> None:
        (part := self.folder / f"{path.name}.part").write_bytes(data)
        os.replace(part, path)


def _padded(text: str, size: int) -> bytes:
    return text.encode(errors="replace")[: size - 1].ljust(size, b"\0")


def _text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace")
