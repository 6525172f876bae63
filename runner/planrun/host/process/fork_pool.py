"""Running Python scripts by forking from a process that has already done a slow import, such as torch's."""

from __future__ import annotations

import contextlib
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from planrun.host.environment import EnvChange, Environment
from planrun.host.process.base import Child, Command, Launcher, Sink

if sys.platform == "linux":
    from planrun.host.process import supervisor
    from planrun.host.process.posix import SUPERVISOR_SCRIPT, SupervisedChild, SupervisedLauncher, SupervisorConnection

_PATIENCE_SECONDS = 120.0
_MOST_SERVERS = 8  # each holds a torch in memory until the run ends


class ForkPool:
    """The fork servers of one run: one for each interpreter, environment and working folder.

    `read_late` are the variables that the import does not look at, and in which forks may therefore differ.
    """

    def __init__(self, launcher: Launcher, read_late: Sequence[str]) -> None:
        self._launcher = launcher
        self._read_late = EnvChange(unset=read_late)
        self._newest: dict[object, ForkServer] = {}
        self._all: list[ForkServer] = []
        self._lock = threading.Lock()

    def get(self, python: str, env: Environment, cwd: Path, preload: str, not_before: float) -> Launcher | None:
        """Return a server that began its import after `not_before`, or None if there can be none."""
        if sys.platform != "linux":
            return None
        assert isinstance(self._launcher, SupervisedLauncher)
        env = env.apply(self._read_late)
        key = python, cwd, preload, frozenset(env.items())  # Python and the loader resolve relative paths as they start
        with self._lock:
            if key not in self._newest or self._newest[key].started < not_before:
                if len(self._all) >= _MOST_SERVERS:
                    return None
                self._all.append(ForkServer(self._launcher, python, env, cwd, preload))
                self._newest[key] = self._all[-1]
            return self._newest[key]

    def close(self) -> None:
        for server in self._all:
            server.close()


class ForkServer:
    """A Launcher for commands of the form `python SCRIPT ARGUMENT...`."""

    def __init__(self, launcher: SupervisedLauncher, python: str, env: Environment, cwd: Path, preload: str) -> None:
        self.started = time.monotonic()
        self._fallback = launcher
        self._idle: list[SupervisorConnection] = []
        self._lock = threading.Lock()
        self._control, theirs = socket.socketpair()
        self._own_supervisor = launcher.new_supervisor()
        with theirs:
            argv = [python, SUPERVISOR_SCRIPT, preload]
            self._own_supervisor.request(Command(argv, env, cwd), [theirs.fileno()])

    def start(self, command: Command, stdout: Sink, stderr: Sink) -> Child:
        with self._lock:
            connection = self._idle.pop() if self._idle else self._fork_supervisor()
        forked = SupervisedChild(connection, self._idle, command, stdout, stderr)
        return _ForkedOrFresh(forked, partial(self._fallback.start, command, stdout, stderr))

    def close(self) -> None:
        for connection in (*self._idle, self._own_supervisor):
            connection.socket.close()
        self._control.close()

    def _fork_supervisor(self) -> SupervisorConnection:
        ours, theirs = socket.socketpair()
        with theirs, contextlib.suppress(ConnectionError):
            supervisor.send(self._control, {}, [theirs.fileno()])
        return SupervisorConnection(ours)


class _ForkedOrFresh:
    """A forked Child that starts again as a plain process if the import failed, hangs or is out of date."""

    detached = False

    def __init__(self, forked: SupervisedChild, start_fresh: Callable[[], Child]) -> None:
        self._forked = forked
        self._child: Child = forked
        self._start_fresh = start_fresh
        self._give_up = time.monotonic() + _PATIENCE_SECONDS

    def wait(self, seconds: float) -> int | None:
        code = self._child.wait(seconds)
        never_started = self._child is self._forked and not self._forked.pid
        if never_started and (code is not None or time.monotonic() > self._give_up):
            self._forked.kill()
            self._child = self._start_fresh()
            return None
        return code

    def kill(self) -> None:
        self._child.kill()
