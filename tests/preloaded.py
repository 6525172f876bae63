"""planrun's command, forked from a process that has imported it. That takes a quarter of the time of a fresh start."""

import importlib
import json
import os
import runpy
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

_MODULES = (
    "cli.run",
    "cli.validate",
    "cli.merge",
    "steps.command.run",
    "steps.command.python",
    "steps.environment.pip",
)
_ON_A_STAND_IN = str(Path(__file__).parent / "standins" / "launch.py")
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")  # by the interpreter or the loader


class Preloaded:
    def __init__(self, env):
        self._env = env
        self._server = None
        self._lock = threading.Lock()

    def run(self, command, folder, env):
        """Return the exit code, stdout and stderr; or None if only a fresh interpreter would do."""
        is_planrun = command[0] == sys.executable and (
            command[1:3] == ["-m", "planrun"] or command[1] == _ON_A_STAND_IN
        )
        is_alike = sys.platform == "linux" and _start_up(env) == _start_up(self._env)
        if not (is_planrun and is_alike) or not self._lock.acquire(blocking=False):
            return None
        try:
            with tempfile.TemporaryDirectory() as scratch:
                files = [os.path.join(scratch, name) for name in ("stdout", "stderr")]
                code = self._ask([command[1:], str(folder), {k: str(v) for k, v in env.items()}, files])
                return code, *(Path(file).read_text("utf-8", "replace") for file in files)
        finally:
            self._lock.release()

    def _ask(self, request):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        # Taken out meanwhile, so that a test which times out leaves no late answer for the next.
        server, self._server = (
            self._server or subprocess.Popen([sys.executable, __file__], env=self._env, **pipes),
            None,
        )
        server.stdin.write(json.dumps(request).encode() + b"\n")
        server.stdin.flush()
        code = int(server.stdout.readline())
        self._server = server
        return code


def _start_up(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


def _serve():
    """Return, in a forked child, each request that comes on stdin."""
    del sys.path[0]
    for name in _MODULES:
        importlib.import_module(f"planrun.{name}")
    from planrun.diagnosis.catalogue import Catalogue
    from planrun.report.html import render_run
    from planrun.results import Host, Report

    assert Catalogue().entries and render_run(Report("plan", Host("host", "linux", "")), Path())  # both are cached
    for line in sys.stdin.buffer:
        if not (child := os.fork()):
            return json.loads(line)
        os.write(1, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    sys.exit()


if __name__ == "__main__":
    words, folder, env, files = _serve()
    for number, name in enumerate([os.devnull, *files]):
        os.dup2(descriptor := os.open(name, os.O_WRONLY | os.O_CREAT if number else os.O_RDONLY), number)
        os.close(descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    if words[0] == "-m":
        sys.argv = words[1:]
        sys.path.insert(0, folder)
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = words
        sys.path.insert(0, os.path.dirname(words[0]))
        runpy.run_path(words[0], run_name="__main__")
