"""A process that runs commands one after another for planrun, and ends all that each of them started.

It is a subreaper, so even a `setsid` daemon stays its descendant, and it outlives a SIGKILL of planrun by just long
enough to end the tree. It is launched by path, with its socket as stdout, and imports only the standard library.

With a module's name as its argument it is a fork server instead: it imports that module, then forks one supervisor
for each socket that it is sent. Those run a Python script by forking once more, with the module already imported.
If a fresh interpreter might import something else by then, they hang up instead.
"""

from __future__ import annotations

import _socket as socket
import contextlib
import ctypes
import gc
import marshal
import os
import runpy
import select
import site
import stat
import struct
import sys
import time
import warnings
from collections.abc import Callable, Iterable

# One starts for each job of each run, and importing socket, signal, typing and json would double what that takes.
TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any
else:
    import _signal as signal

_PR_SET_CHILD_SUBREAPER = 36
_IGNORED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ)
_FLUSH_SECONDS = 0.05  # for the likes of `> >(tee log)`, which end just after their shell
_TERM_SECONDS = 1.0
_KILL_SECONDS = 5.0  # a process stuck in a driver cannot be killed at all

Start = Callable[[list[bytes], dict[bytes, bytes], list[int]], int]


def send(connection: socket.socket, message: dict[str, Any], descriptors: list[int] | None = None) -> None:
    body = marshal.dumps(message, 4)  # a format that the Python under test reads too
    data = len(body).to_bytes(4, "big") + body
    rights = b"".join(struct.pack("i", descriptor) for descriptor in descriptors or ())
    sent = connection.sendmsg([data], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)]) if rights else 0
    if sent < len(data):
        connection.sendall(data[sent:])


def receive(connection: socket.socket) -> tuple[dict[str, Any] | None, list[int]]:
    """Read a message and the descriptors sent with it. The message is None once the other side is gone."""
    try:
        header, controls, _, _ = connection.recvmsg(4, socket.CMSG_LEN(8), socket.MSG_CMSG_CLOEXEC)
        size, body = int.from_bytes(header, "big"), b""
        while len(body) < size and (chunk := connection.recv(size - len(body))):
            body += chunk
    except ConnectionError:
        return None, []
    descriptors = [descriptor for *_, rights in controls for (descriptor,) in struct.iter_unpack("i", rights)]
    return (marshal.loads(body) if size and len(body) == size else None), descriptors


class Supervisor:
    def __init__(self, connection: socket.socket, start: Start) -> None:
        self._connection = connection
        self._start = start
        self._child = 0
        self._may_detach = False
        self._code: int | None = None
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        for number in _IGNORED:
            signal.signal(number, signal.SIG_IGN)
        self._wakeups, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)

    def serve(self) -> None:
        environment: dict[bytes, bytes] = {}
        try:
            while True:
                request, outputs = receive(self._connection)
                if request is None:
                    return
                environment = request.get("env", environment)
                if "argv" in request:  # anything else is an order to kill that came too late
                    self._run(request, environment, outputs)
        except ConnectionError:
            pass
        finally:
            self._end_tree()

    def _run(self, request: dict[str, Any], environment: dict[bytes, bytes], outputs: list[int]) -> None:
        try:
            os.chdir(request["cwd"])
            self._child, self._code = self._start(request["argv"], environment, outputs), None
        except OSError as error:
            send(self._connection, {"errno": error.errno})
            return
        finally:
            for descriptor in outputs:
                os.close(descriptor)
        send(self._connection, {"pid": self._child})
        self._may_detach = "may_detach" in request
        self._wait_while_code_is(None)
        if self._may_detach and self._code == 0 and self._reap():
            send(self._connection, {"detached": True})
            self._wait_while_code_is(0)
        clean = self._end_tree()
        send(self._connection, {"code": -signal.SIGKILL if self._code is None else self._code, "clean": clean})

    def _wait_while_code_is(self, code: int | None) -> None:
        # Whatever planrun says now, and its silence for good, both mean: end it.
        while self._reap() and self._code == code and self._connection not in self._sleep(None, self._connection):
            pass

    def _reap(self) -> bool:
        """Collect the processes that have ended, and return whether any descendant is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if not pid:
                return True
            if pid == self._child or (self._may_detach and self._code == 0):
                self._code = os.waitstatus_to_exitcode(status)

    def _sleep(self, seconds: float | None, *also: socket.socket) -> list[Any]:
        watched: list[Any] = [self._wakeups, *also]
        readable = select.select(watched, [], [], seconds)[0]
        if self._wakeups in readable:
            os.read(self._wakeups, 4096)
        return readable

    def _all_ended_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while self._reap():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self._sleep(left)
        return True

    def _end_tree(self) -> bool:
        """End every descendant, gently at first, and return whether all are gone."""
        if self._all_ended_within(0 if self._code is None else _FLUSH_SECONDS):
            return True
        _signal_descendants(signal.SIGTERM)
        if self._all_ended_within(_TERM_SECONDS):
            return True
        deadline = time.monotonic() + _KILL_SECONDS
        while time.monotonic() < deadline:
            _signal_descendants(signal.SIGKILL)
            if self._all_ended_within(0.05):
                return True
        return False


def _signal_descendants(number: int) -> None:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            children.setdefault(int(file.read().rpartition(b")")[2].split()[1]), []).append(int(name))
    found = children.pop(os.getpid(), [])
    for pid in found:
        found += children.pop(pid, [])
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def _spawn(argv: list[bytes], environment: dict[bytes, bytes], outputs: list[int]) -> int:
    actions = [(os.POSIX_SPAWN_DUP2, descriptor, target) for target, descriptor in enumerate(outputs, 1)]
    # A group of its own, in the supervisor's session: there is no terminal to prompt on.
    return os.posix_spawn(argv[0], argv, environment, file_actions=actions, setpgroup=0, setsigdef=_IGNORED)


def _fork_script(argv: list[bytes], environment: dict[bytes, bytes], outputs: list[int]) -> int:
    if pid := os.fork():
        return pid
    code = 1
    try:
        os.setpgid(0, 0)
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)
        for target, descriptor in enumerate(outputs, 1):
            os.dup2(descriptor, target)
        os.environb.update(environment)
        sys.argv = [os.fsdecode(word) for word in argv[1:]]
        runpy.run_path(sys.argv[0], run_name="__main__")
        code = 0
    except SystemExit as ending:
        code = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
            sys.stderr.flush()
            ctypes.CDLL(None).fflush(None)
        os._exit(code)


def _has_opened_a_device() -> bool:
    """Return whether a device is open here. A GPU runtime that has started does not survive a fork."""
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            status = os.fstat(int(name))
            if stat.S_ISCHR(status.st_mode) and os.major(status.st_rdev) != 1:  # 1: null, urandom and the like
                return True
    return False


def _listings(folders: Iterable[str]) -> list[set[str]]:
    """Return the names in each folder. One that is missing has none."""
    return [
        set(os.listdir(folder)) - {"__pycache__"} if os.path.isdir(folder) and os.access(folder, os.R_OK) else set()
        for folder in folders
    ]


def _stamps(files: Iterable[str]) -> dict[str, tuple[int, int, int]]:
    stamps = {}
    for file in files:
        with contextlib.suppress(OSError):
            status = os.stat(file)
            stamps[file] = status.st_ino, status.st_size, status.st_mtime_ns
    return stamps


def _preload(module: str) -> Start:
    """Import the module, and return the means to start a script as a fresh interpreter would."""
    with open("/proc/self/environ", "rb") as file:  # as it was before any start-up code ran
        inherited = {entry.partition(b"=")[0] for entry in file.read().split(b"\0")}
    folders = [*sys.path, site.getusersitepackages()]
    if libraries := os.environ.get("LD_LIBRARY_PATH"):
        folders += libraries.split(":")
    folders = list(map(os.path.abspath, folders))
    listings = _listings(folders)
    __import__(module)
    origins = (getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values()))
    files = [*filter(os.path.isfile, folders), *(origin for origin in origins if isinstance(origin, str))]
    stamps = _stamps(files)

    def start(argv: list[bytes], environment: dict[bytes, bytes], outputs: list[int]) -> int:
        if _listings(folders) != listings or _stamps(files) != stamps:
            os._exit(0)
        # What the import did to the other variables stands.
        return _fork_script(argv, {name: environment[name] for name in environment.keys() - inherited}, outputs)

    return start


def _serve_forks(connection: socket.socket, module: str) -> None:
    gc.disable()  # an import makes little garbage, and looking for it takes a quarter of the time
    start = _preload(module)
    if _has_opened_a_device():
        return
    gc.freeze()  # or each fork's first collection would copy every page
    gc.enable()
    warnings.filterwarnings("ignore", ".*use of fork.*", DeprecationWarning)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := receive(connection)[1]:
        if not os.fork():
            try:
                connection.close()
                Supervisor(socket.socket(fileno=descriptors[0]), start).serve()
            finally:
                os._exit(0)
        os.close(descriptors[0])


def main() -> None:
    connection = socket.socket(fileno=os.dup(1))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    if len(sys.argv) > 1:
        here = os.path.dirname(os.path.realpath(__file__))
        sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
        _serve_forks(connection, sys.argv[1])
    else:
        Supervisor(connection, _spawn).serve()
    os._exit(0)


if __name__ == "__main__":
    main()
