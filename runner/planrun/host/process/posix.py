"""planrun's side of the supervisors: one for each command that runs at a time, kept for the next."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import time
from typing import Any

from planrun.host.environment import Environment
from planrun.host.process import supervisor
from planrun.host.process.base import Child, Command, Sink

SUPERVISOR_SCRIPT = os.path.abspath(supervisor.__file__)
_READ_BYTES = 1 << 16
_KILL_SECONDS = 10.0


class SupervisorConnection:
    """A connection to one supervisor."""

    def __init__(self, ours: socket.socket) -> None:
        self.socket = ours
        self._environment: Environment | None = None

    def request(self, command: Command, outputs: list[int]) -> None:
        """Ask for a command to be run. Names go as bytes, whatever the locale, and the environment only when new."""
        message: dict[str, Any] = {"argv": list(map(os.fsencode, command.argv)), "cwd": os.fsencode(command.cwd)}
        if command.may_detach:
            message["may_detach"] = True
        if command.env is not self._environment:
            message["env"] = {os.fsencode(name): os.fsencode(value) for name, value in command.env.as_dict().items()}
            self._environment = command.env
        # A supervisor that has died shows as the end of the connection.
        with contextlib.suppress(ConnectionError):
            supervisor.send(self.socket, message, outputs)


class SupervisedChild:
    """A Child that a supervisor runs. When it ends, its connection goes back to `idle`."""

    def __init__(
        self, connection: SupervisorConnection, idle: list[SupervisorConnection], command: Command, *sinks: Sink
    ) -> None:
        self.pid = 0  # until it has started
        self.detached = False
        self._connection = connection
        self._idle = idle
        self._code: int | None = None
        pipes = os.pipe(), os.pipe()
        self._sinks = {reader: sink for (reader, _), sink in zip(pipes, sinks, strict=True)}  # stdout's and stderr's
        try:
            connection.request(command, [writer for _, writer in pipes])
        finally:
            for _, writer in pipes:
                os.close(writer)
        self._poll = select.poll()
        for descriptor in (*self._sinks, connection.socket.fileno()):
            self._poll.register(descriptor, select.POLLIN)

    def wait(self, seconds: float) -> int | None:
        deadline = time.monotonic() + seconds
        while self._code is None:
            for descriptor, _ in self._poll.poll(max(0.0, deadline - time.monotonic()) * 1000):
                if descriptor in self._sinks:
                    self._read(descriptor)
                elif self._code is None:
                    self.take_message()
            if time.monotonic() >= deadline:
                break
        return self._code

    def kill(self) -> None:
        if self._code is None and self.pid:
            with contextlib.suppress(ConnectionError):
                supervisor.send(self._connection.socket, {"kill": True})
            self.wait(_KILL_SECONDS)
        if self._code is None:
            self._finish(-signal.SIGKILL, reusable=False)

    def take_message(self) -> None:
        """Act on the supervisor's next message. Raise OSError if the command could not be started."""
        message, _ = supervisor.receive(self._connection.socket)
        if message is None:
            if self.pid:
                with contextlib.suppress(OSError):
                    os.killpg(self.pid, signal.SIGKILL)
            self._finish(-signal.SIGKILL, reusable=False)
        elif "pid" in message:
            self.pid = message["pid"]
        elif "detached" in message:
            self.detached = True
        elif "code" in message:
            self._finish(message["code"], reusable=message["clean"])
        else:
            self._finish(1, reusable=True)
            raise OSError(message["errno"], os.strerror(message["errno"]))

    def _read(self, descriptor: int) -> None:
        if data := os.read(descriptor, _READ_BYTES):
            self._sinks[descriptor](data)
        else:
            self._poll.unregister(descriptor)
            del self._sinks[descriptor]
            os.close(descriptor)

    def _finish(self, code: int, reusable: bool) -> None:
        self._code = code
        self._poll.unregister(self._connection.socket)
        # Bounded, since a process outside the tree may have been handed the pipe.
        deadline = time.monotonic() + _KILL_SECONDS
        while self._sinks and (ready := self._poll.poll(0)) and time.monotonic() < deadline:
            for descriptor, _ in ready:
                self._read(descriptor)
        while self._sinks:
            os.close(self._sinks.popitem()[0])
        if reusable:
            self._idle.append(self._connection)
        else:
            self._connection.socket.close()


class SupervisedLauncher:
    """The Launcher for Linux."""

    def __init__(self) -> None:
        self._idle: list[SupervisorConnection] = []
        self._supervisors: list[tuple[SupervisorConnection, subprocess.Popen[bytes]]] = []

    def start(self, command: Command, stdout: Sink, stderr: Sink) -> Child:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self.new_supervisor()
        child = SupervisedChild(connection, self._idle, command, stdout, stderr)
        child.take_message()
        return child

    def new_supervisor(self) -> SupervisorConnection:
        ours, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, it is spared by whatever kills planrun's process group.
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", SUPERVISOR_SCRIPT], stdout=theirs.fileno(), start_new_session=True
            )
        connection = SupervisorConnection(ours)
        self._supervisors.append((connection, process))
        return connection

    def close(self) -> None:
        for connection, _ in self._supervisors:
            connection.socket.close()
        for _, process in self._supervisors:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_KILL_SECONDS)
        self._supervisors.clear()
        self._idle.clear()
