"""Catches failures after which Python still exits with 0: in a thread, future, task, callback or child process."""

from __future__ import annotations

import atexit
import contextlib
import gc
import importlib.machinery
import os
import signal
import sys
import threading
import time
import traceback
import types
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

_MOST_FAULTS = 10


class _AfterImport:
    """Patches each module when it is imported. Importing them all up front would take longer than a short step."""

    def __init__(self, patches: Mapping[str, Callable[[Any], None]]) -> None:
        self._patches = patches
        for name in patches.keys() & sys.modules.keys():
            patches[name](sys.modules[name])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name in self._patches else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_patch(module: Any) -> None:
                execute(module)
                if module.__name__ == name:  # a zip file has one loader for all its modules
                    self._patches[name](module)

            spec.loader.exec_module = execute_and_patch
        return spec


class FailureMonitor:
    """Turns an exit code of 0 into 1 after a failure that Python only prints, or ignores."""

    def __init__(self, script: str) -> None:
        self._script = script
        self._faults: list[tuple[str, str]] = []  # what happened, and its traceback
        self._unread: dict[Any, BaseException] = {}  # each failed future whose exception the script has not read
        self._is_forked = False
        self._children: dict[Any, Any] = {}  # each Process whose exit code the script has not read, with its Popen
        self._exit = os._exit
        self._print_thread_failure = threading.excepthook
        self.code = 0  # the main thread's exit code

    def watch(self) -> None:
        def _exit(status: int) -> NoReturn:
            self._exit(1 if self._print_hidden_faults(status) else status)

        _exit.__module__, _exit.__qualname__ = "os", "_exit"  # so that it can still be pickled
        os._exit = _exit
        threading.excepthook = self._thread_ended
        sys.unraisablehook = self._exception_ignored
        atexit.register(self._at_exit)  # the first to be registered runs last, once threads and children are joined
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._forget)
        warnings._warn_unawaited_coroutine = self._never_awaited  # type: ignore[attr-defined]
        patches = {
            "multiprocessing.process": self._watch_children,
            "multiprocessing.pool": self._watch_pools,
            "concurrent.futures._base": self._watch_futures,
            "asyncio": self._watch_tasks,
        }
        sys.meta_path.insert(0, _AfterImport(patches))

    def _watch_children(self, module: Any) -> None:
        base = module.BaseProcess
        start, kill, exitcode = base.start, base.kill, base.exitcode.fget

        def watched_start(process: Any) -> None:
            start(process)
            for other, popen in list(self._children.items()):
                if popen.returncode == 0:  # holding it would keep its pipes open
                    self._children.pop(other, None)
            self._children[process] = process._popen

        def watched_kill(process: Any) -> None:
            self._children.pop(process, None)
            kill(process)

        def watched_exitcode(process: Any) -> Any:
            if (code := exitcode(process)) is not None:
                self._children.pop(process, None)
            return code

        base.start, base.kill, base.exitcode = watched_start, watched_kill, property(watched_exitcode)

    def _watch_futures(self, module: Any) -> None:
        make = module.Future.__init__

        def watched_make(future: Any) -> None:
            make(future)
            future._planrun_read = _is_called_by_a_library()  # a library handles its own futures

        module.Future.__init__ = watched_make
        self._watch_results(
            module.Future, "set_exception", lambda future, error: error, "result", "exception", "cancel"
        )

    def _watch_pools(self, module: Any) -> None:
        def failure(result: Any, index: int, outcome: tuple[bool, Any]) -> Any:
            return None if outcome[0] or getattr(result, "_error_callback", None) else outcome[1]

        self._watch_results(module.ApplyResult, "_set", failure, "get", "successful")
        self._watch_results(module.MapResult, "_set", failure)
        for iterator in module.IMapIterator, module.IMapUnorderedIterator:
            self._watch_results(iterator, "_set", failure, "next", "__next__")

    def _watch_results(self, owner: Any, setter: str, failure: Callable[..., Any], *readers: str) -> None:
        """Keep each exception that the method `setter` is given, until one of the methods `readers` is called."""
        set_outcome = getattr(owner, setter)

        def watched_set(future: Any, *outcome: Any, **named: Any) -> None:
            if (error := failure(future, *outcome, *named.values())) is not None:
                self._unread.setdefault(future, error)
                if getattr(future, "_planrun_read", False):
                    self._unread.pop(future, None)
            set_outcome(future, *outcome, **named)

        def watched(read: Any) -> Any:
            def watched_read(future: Any, *arguments: Any, **named: Any) -> Any:
                # wait(FIRST_EXCEPTION) calls exception() internally, which does not count as reading it.
                if read.__name__ != "exception" or sys._getframe(1).f_globals is not read.__globals__:
                    future._planrun_read = True
                    self._unread.pop(future, None)
                return read(future, *arguments, **named)

            return watched_read

        setattr(owner, setter, watched_set)
        for name in readers:
            setattr(owner, name, watched(getattr(owner, name)))

    def _watch_tasks(self, module: Any) -> None:
        module.wait = _without_reading(module.wait)
        log = module.BaseEventLoop.default_exception_handler

        def watched_log(loop: Any, context: dict[str, Any]) -> None:
            error = context.get("exception")
            if error and ("future" in context or frames_from(self._script, error.__traceback__)):
                self._failed("a task", error)
            log(loop, context)

        module.BaseEventLoop.default_exception_handler = watched_log

    def _never_awaited(self, coroutine: Any) -> None:
        error = RuntimeError(f"coroutine '{coroutine.__qualname__}' was never awaited")
        frames = types.TracebackType(None, coroutine.cr_frame, -1, coroutine.cr_code.co_firstlineno)
        self._faults.append((str(error), self._traceback(error.with_traceback(frames))))

    def _thread_ended(self, failure: Any) -> None:
        name = failure.thread.name if failure.thread else "a thread"
        if not isinstance(failure.exc_value, SystemExit):
            self._failed(name, failure.exc_value)
        elif failure.exc_value.code:
            self._faults.append((f"{name} called sys.exit({failure.exc_value.code!r})", ""))
        self._print_thread_failure(failure)

    def _exception_ignored(self, failure: Any) -> None:
        # Libraries' own __del__ methods often raise at exit, and do no harm.
        if frames_from(self._script, failure.exc_traceback) and not isinstance(failure.exc_value, SystemExit):
            self._failed("a callback", failure.exc_value)
        sys.__unraisablehook__(failure)

    def _failed(self, who: str, error: BaseException) -> None:
        self._faults.append((f"{who} ended with {error!r}, which nothing read", self._traceback(error)))

    def _traceback(self, error: BaseException) -> str:
        frames = frames_from(self._script, error.__traceback__) or error.__traceback__
        if not frames and error.__cause__:  # a pool quotes its worker's traceback as the cause
            return str(error.__cause__).strip('"\n') + "\n"
        return "".join(traceback.format_exception(type(error), error, frames))

    def _find_dropped_work(self) -> None:
        """Find failed tasks and unawaited coroutines that are still alive. Python would report them too late."""
        future = getattr(sys.modules.get("asyncio.futures"), "Future", ())
        for found in gc.get_objects():
            if type(found) is types.CoroutineType:
                import inspect

                if inspect.getcoroutinestate(found) == inspect.CORO_CREATED:
                    self._never_awaited(found)
            elif issubclass(type(found), future) and found._log_traceback:
                self._failed("a task", found.exception())

    def _forget(self) -> None:
        self._is_forked = True
        self._faults.clear()
        self._unread.clear()
        self._children.clear()

    def _at_exit(self) -> None:
        if self._print_hidden_faults(self.code):
            self._exit(1)

    def _print_hidden_faults(self, code: int) -> bool:
        """Print the failures that an exit with this code would hide, and return whether there are any."""
        seen_as = code if sys.platform == "win32" else code % 256
        if seen_as:
            return False
        if not self._is_forked:  # looking at each object would copy the parent's memory
            self._find_dropped_work()
        for error in list(self._unread.values())[:_MOST_FAULTS]:
            self._failed("a future", error)
        faults = [*self._faults]
        if code:
            faults.append((f"the exit code {code} would be read as 0, since only its low 8 bits count", ""))
        for process, popen in list(self._children.items()):
            if popen.poll() not in (None, 0, -signal.SIGTERM):
                faults.append((f"{process.name} ended with the exit code {popen.returncode}, which nothing read", ""))
        # A traceback comes last, so that its exception is the step's message.
        report = "".join(f"error: {fault}\n" for fault, _ in faults[:_MOST_FAULTS])
        report += next((trace for _, trace in faults if trace), "")
        with contextlib.suppress(OSError, ValueError):  # the script may have closed it
            print(report, end="", file=sys.__stderr__, flush=True)
        return bool(faults)


def _is_called_by_a_library() -> bool:
    """Return whether the nearest caller outside this file and `concurrent.futures` is an installed package."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(2)))
    caller = next((file for file in files if f"{os.sep}concurrent{os.sep}" not in file), "")
    return "site-packages" in caller or "dist-packages" in caller


def _without_reading(wait: Any) -> Any:
    """Return an `asyncio.wait` whose FIRST_EXCEPTION does not count as reading that exception."""

    async def quiet_wait(fs: Any, *, timeout: float | None = None, return_when: str = "ALL_COMPLETED") -> Any:
        if return_when != "FIRST_EXCEPTION":
            return await wait(fs, timeout=timeout, return_when=return_when)
        began, done = time.monotonic(), set()
        while True:
            left = None if timeout is None else max(0.0, began + timeout - time.monotonic())
            ended, fs = await wait(fs, timeout=left, return_when="FIRST_COMPLETED")
            done |= ended
            if not ended or not fs or any(future._exception is not None for future in ended):
                return done, fs

    return quiet_wait


def frames_from(script: str, frames: types.TracebackType | None) -> types.TracebackType | None:
    """Return a traceback from its first frame in the script on."""
    while frames and frames.tb_frame.f_code.co_filename != script:
        frames = frames.tb_next
    return frames
