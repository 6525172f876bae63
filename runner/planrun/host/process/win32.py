"""The Win32 calls that `subprocess` does not offer: Job Objects, and creating a process inside one."""

from __future__ import annotations

import ctypes
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from ctypes import wintypes
from typing import Any

assert sys.platform == "win32"

_DIE_ON_UNHANDLED_EXCEPTION = 0x400  # a crash ends the process at once, with no error-reporting dialog
_KILL_ON_JOB_CLOSE = 0x2000
_BASIC_ACCOUNTING_INFORMATION = 1
_EXTENDED_LIMIT_INFORMATION = 9
_ATTRIBUTE_HANDLE_LIST = 0x20002
_ATTRIBUTE_JOB_LIST = 0x2000D
_USE_STD_HANDLES = 0x100
_UNICODE_ENVIRONMENT = 0x400
_EXTENDED_STARTUP_INFO = 0x80000
_NO_WINDOW = 0x8000000  # a hidden console of its own: Ctrl-C reaches only the runner, and `chcp` only the step
_FAIL_CRITICAL_ERRORS = 0x1
_WAIT_TIMEOUT = 0x102
_WAIT_FAILED = 0xFFFFFFFF
_KILLED_EXIT_CODE = 1
_DYING_SECONDS = 5.0

_POINTER, _SIZE, _DWORD, _HANDLE = ctypes.c_void_p, ctypes.c_size_t, wintypes.DWORD, wintypes.HANDLE
_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)


class _Limits(ctypes.Structure):  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", _DWORD),
        ("working_set", _SIZE * 2),
        ("process_limit", _DWORD),
        ("affinity", _SIZE),
        ("classes", _DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory", _SIZE * 4),
    )


class _Accounting(ctypes.Structure):  # JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
    _fields_ = (("times", ctypes.c_int64 * 4), ("totals", _DWORD * 2), ("active", _DWORD), ("terminated", _DWORD))


class _StartupInfo(ctypes.Structure):  # STARTUPINFOEXW
    _fields_ = (
        ("size", _DWORD),
        ("names", _POINTER * 3),
        ("geometry", _DWORD * 7),
        ("flags", _DWORD),
        ("show_window", wintypes.WORD * 2),
        ("reserved", _POINTER),
        ("streams", _HANDLE * 3),
        ("attributes", _POINTER),
    )


class _ProcessInformation(ctypes.Structure):
    _fields_ = (("process", _HANDLE), ("thread", _HANDLE), ("ids", _DWORD * 2))


def _bind(name: str, *parameters: Any, result: Any = wintypes.BOOL, failure: int = 0) -> Any:
    def raise_on_failure(value: int | None, *_: object) -> int | None:
        if (value or 0) == failure:
            raise ctypes.WinError(ctypes.get_last_error())
        return value

    function: Any = _kernel32[name]
    function.argtypes, function.restype, function.errcheck = parameters, result, raise_on_failure
    return function


close_handle = _bind("CloseHandle", _HANDLE)
_create_job = _bind("CreateJobObjectW", _POINTER, _POINTER, result=_HANDLE)
_set_job = _bind("SetInformationJobObject", _HANDLE, ctypes.c_int, _POINTER, _DWORD)
_query_job = _bind("QueryInformationJobObject", _HANDLE, ctypes.c_int, _POINTER, _DWORD, _POINTER)
_terminate_job = _bind("TerminateJobObject", _HANDLE, wintypes.UINT)
_initialise_attributes = _bind("InitializeProcThreadAttributeList", _POINTER, _DWORD, _DWORD, _POINTER)
_set_attribute = _bind("UpdateProcThreadAttribute", _POINTER, _DWORD, _SIZE, _POINTER, _SIZE, _POINTER, _POINTER)
_create_process = _bind("CreateProcessW", *[_POINTER] * 4, wintypes.BOOL, _DWORD, *[_POINTER] * 4)
_wait = _bind("WaitForMultipleObjects", _DWORD, _POINTER, wintypes.BOOL, _DWORD, result=_DWORD, failure=_WAIT_FAILED)


def suppress_error_dialogs() -> None:
    """Make a missing DLL give an exit code, not a message box that nobody will close. Children inherit this."""
    _kernel32.SetErrorMode(_kernel32.GetErrorMode() | _FAIL_CRITICAL_ERRORS)


def wait_for_any(handles: Sequence[int], seconds: float) -> bool:
    array = (_HANDLE * len(handles))(*handles)
    return bool(_wait(len(handles), array, False, round(max(0.0, seconds) * 1000)) != _WAIT_TIMEOUT)


class JobObject:
    """A process tree. Windows ends it when the last handle closes, which the death of this process does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._handle: int | None = _create_job(None, None)
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION)
        _set_job(self._handle, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits))

    def spawn(self, program: str, command_line: str, env: Mapping[str, str], cwd: str, streams: Sequence[int]) -> int:
        """Create a process inside the job, which inherits only `streams`, and return its handle."""
        inherited, jobs = (_HANDLE * 3)(*streams), (_HANDLE * 1)(self._handle)
        size = _SIZE()
        _kernel32.InitializeProcThreadAttributeList(None, 2, 0, ctypes.byref(size))  # "fails", and gives the size
        attributes = ctypes.create_string_buffer(size.value)
        _initialise_attributes(attributes, 2, 0, ctypes.byref(size))
        try:
            _set_attribute(attributes, 0, _ATTRIBUTE_HANDLE_LIST, inherited, ctypes.sizeof(inherited), None, None)
            _set_attribute(attributes, 0, _ATTRIBUTE_JOB_LIST, jobs, ctypes.sizeof(jobs), None, None)
            startup = _StartupInfo(
                size=ctypes.sizeof(_StartupInfo),
                flags=_USE_STD_HANDLES,
                streams=inherited,
                attributes=ctypes.addressof(attributes),
            )
            block = "".join(f"{name}={env[name]}\0" for name in sorted(env, key=str.upper)) + "\0"
            flags = _UNICODE_ENVIRONMENT | _EXTENDED_STARTUP_INFO | _NO_WINDOW
            made = _ProcessInformation()
            where = _wide(block), _wide(cwd), ctypes.byref(startup), ctypes.byref(made)
            _create_process(_wide(program), _wide(command_line), None, None, True, flags, *where)
        finally:
            _kernel32.DeleteProcThreadAttributeList(attributes)
        close_handle(made.thread)
        return int(made.process)

    def end(self) -> None:
        """End every process, and wait until they have let go of their files and GPUs."""
        with self._lock:
            if self._handle is None:
                return
            _terminate_job(self._handle, _KILLED_EXIT_CODE)
            give_up = time.monotonic() + _DYING_SECONDS
            while self._active() and time.monotonic() < give_up:
                time.sleep(0.002)
            close_handle(self._handle)
            self._handle = None

    def _active(self) -> int:
        counts = _Accounting()
        _query_job(self._handle, _BASIC_ACCOUNTING_INFORMATION, ctypes.byref(counts), ctypes.sizeof(counts), None)
        return int(counts.active)


def _wide(text: str) -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(f"{text}\0".encode("utf-16-le", "surrogatepass"))
