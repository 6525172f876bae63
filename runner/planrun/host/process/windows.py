"""The Windows launcher: each child lives in a Job Object of its own."""

from __future__ import annotations

import contextlib
import errno
import os
import subprocess
import sys
import threading
import time
import uuid
import weakref

from planrun.host.process.base import Command, Sink
from planrun.host.shells.batch import batch_command_line, cmd_program, is_batch_file

assert sys.platform == "win32"

import _winapi  # noqa: E402

from planrun.host.process import win32  # noqa: E402

_CHUNK_BYTES = 1 << 16
# More than a pipe holds. The bound is for a writer outside the job, which could go on for ever.
_LAST_CHUNKS = 256
_FILE_READ_ATTRIBUTES = 0x80  # MSYS2 programs, such as Git's, query the pipe that they write to
_REJECT_REMOTE_CLIENTS = 0x8
_MAX_COMMAND_LINE = 32766


class JobLauncher:
    def __init__(self) -> None:
        win32.suppress_error_dialogs()
        self._lock = threading.Lock()
        self._jobs: weakref.WeakSet[win32.JobObject] = weakref.WeakSet()

    def start(self, command: Command, stdout: Sink, stderr: Sink) -> JobChild:
        program, command_line = _program_and_line(command)
        if program == cmd_program() and command.cwd.drive.startswith("\\\\"):
            # It would only warn, and run the script in the Windows folder.
            message = f"cmd.exe cannot work in the network folder {command.cwd}; give it a drive letter"
            raise OSError(errno.EINVAL, message)
        with contextlib.ExitStack() as always, contextlib.ExitStack() as on_failure:
            job = win32.JobObject()
            on_failure.callback(job.end)
            streams = [_open_for_child("NUL", _winapi.GENERIC_READ, always)]
            pipes = []
            for sink in (stdout, stderr):
                pipe = _Pipe(sink)
                pipes.append(pipe)
                on_failure.callback(pipe.close)
                streams.append(_open_for_child(pipe.name, _winapi.GENERIC_WRITE | _FILE_READ_ATTRIBUTES, always))
            env = {**command.env, **_unshared_servers()}
            process = job.spawn(program, command_line, env, str(command.cwd), streams)
            on_failure.pop_all()
        with self._lock:
            self._jobs.add(job)
        return JobChild(job, process, pipes)

    def close(self) -> None:
        with self._lock:
            jobs = list(self._jobs)
        for job in jobs:
            job.end()


class JobChild:
    detached = False

    def __init__(self, job: win32.JobObject, process: int, pipes: list[_Pipe]) -> None:
        self._job, self._process, self._pipes = job, process, pipes
        self._code: int | None = None
        self._lock = threading.RLock()

    def wait(self, seconds: float) -> int | None:
        deadline = time.monotonic() + seconds
        with self._lock:
            while self._code is None:
                events = [event for pipe in self._pipes if (event := pipe.listen()) is not None]
                win32.wait_for_any([self._process, *events], deadline - time.monotonic())
                for pipe in self._pipes:
                    pipe.deliver()
                if win32.wait_for_any([self._process], 0):
                    self.kill()
                elif time.monotonic() >= deadline:
                    break
            return self._code

    def kill(self) -> None:
        self._job.end()  # outside the lock, so that it also ends another thread's wait
        with self._lock:
            if self._code is not None:
                return
            self._code = _winapi.GetExitCodeProcess(self._process)
            with contextlib.ExitStack() as cleanup:
                cleanup.callback(win32.close_handle, self._process)
                for pipe in self._pipes:
                    cleanup.callback(pipe.close)
                for pipe in self._pipes:
                    pipe.drain()


class _Pipe:
    """One of a child's output streams. A named pipe allows overlapped reads, so one thread can watch them all."""

    def __init__(self, sink: Sink) -> None:
        self.name = rf"\\.\pipe\planrun-{uuid.uuid4().hex}"
        self._sink = sink
        self._read: _winapi.Overlapped | None = None
        mode = _winapi.PIPE_ACCESS_INBOUND | _winapi.FILE_FLAG_OVERLAPPED | _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE
        self._handle: int | None = _winapi.CreateNamedPipe(
            self.name, mode, _REJECT_REMOTE_CLIENTS, 1, _CHUNK_BYTES, _CHUNK_BYTES, 0, _winapi.NULL
        )

    def listen(self) -> int | None:
        """Return an event that is set when there is something to deliver, or None once every writer has gone."""
        if self._read is None and self._handle is not None:
            try:
                self._read, _ = _winapi.ReadFile(self._handle, _CHUNK_BYTES, overlapped=True)
            except BrokenPipeError:
                self.close()
        return None if self._read is None else self._read.event

    def deliver(self) -> bool:
        """Pass a finished read on to the sink, and return whether there was one."""
        if self._read is None or not win32.wait_for_any([self._read.event], 0):
            return False
        read, self._read = self._read, None
        try:
            read.GetOverlappedResult(True)
        except BrokenPipeError:
            self.close()
            return False
        if data := read.getbuffer():
            self._sink(data)
        return True

    def drain(self) -> None:
        for _ in range(_LAST_CHUNKS):
            if self.listen() is None or not self.deliver():
                return

    def close(self) -> None:
        if self._read is not None:
            self._read.cancel()
            with contextlib.suppress(OSError):
                self._read.GetOverlappedResult(True)
            self._read = None
        if self._handle is not None:
            win32.close_handle(self._handle)
            self._handle = None


def _unshared_servers() -> dict[str, str]:
    """Return the variables that keep builds from sharing MSVC's PDB server and MSBuild's workers.

    These belong to the job that started them, whose end would otherwise break another step's build.
    """
    return {"_MSPDBSRV_ENDPOINT_": uuid.uuid4().hex, "MSBUILDDISABLENODEREUSE": "1"}


def _open_for_child(name: str, access: int, cleanup: contextlib.ExitStack) -> int:
    handle = _winapi.CreateFile(name, access, 0, _winapi.NULL, _winapi.OPEN_EXISTING, 0, _winapi.NULL)
    cleanup.callback(win32.close_handle, handle)
    os.set_handle_inheritable(handle, True)
    return handle


def _program_and_line(command: Command) -> tuple[str, str]:
    program = os.path.normpath(command.argv[0])
    argv = [program, *command.argv[1:]]
    if any("\0" in text for text in (*argv, *command.env, *command.env.values())):
        raise OSError(errno.EINVAL, "an argument or a variable holds a NUL character")
    if command.command_line:
        return program, command.command_line
    if is_batch_file(program):
        return cmd_program(), batch_command_line(argv)
    command_line = subprocess.list2cmdline(argv)
    if len(command_line) > _MAX_COMMAND_LINE:
        raise OSError(errno.E2BIG, f"the command line is longer than Windows's {_MAX_COMMAND_LINE} characters")
    return program, command_line
