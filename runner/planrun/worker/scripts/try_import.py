"""`python try_import.py JOB.json`: import torch and a package, then have the loader load the package's libraries.

Each fact is appended to the job's result file once it is known, since any of this may crash. Python 3.8 runs it.
"""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import gc
import importlib
import json
import os
import signal
import sys
import traceback
from importlib.machinery import FrozenImporter
from typing import Any

_LOAD_SECONDS, _STUCK_SECONDS = 30, 150
_COUNT = 1000


def main(job: dict[str, Any]) -> None:
    def tell(**facts: Any) -> None:
        with open(job["result"], "a", encoding="utf-8") as file:
            file.write(json.dumps(facts) + "\n")

    gc.disable()  # this process only imports, which is a quarter faster without it
    faulthandler.dump_traceback_later(_STUCK_SECONDS)
    error = _import(["torch", *job["modules"]], job["guesses"])
    faulthandler.cancel_dump_traceback_later()
    if not error and "version" not in vars(sys.modules["torch"]):  # a module or a folder that only has its name
        error = "AttributeError: module 'torch' has no attribute 'version'"
    tell(error=error, loaded=_loaded_libraries(), imported=_modules_from_files())
    if torch := sys.modules.get("torch"):
        with contextlib.suppress(AttributeError):
            tell(version={**_strings(vars(torch.version)), "__version__": str(torch.__version__)})
            tell(archs=_archs(torch), numpy_error=_numpy_error(torch))
    for path in job["files"]:
        if sys.platform == "win32":
            tell(load=_load_on_windows(path, job["files"]))
        elif not (child := os.fork()):
            # Two builds of one library may each register the same operators, which aborts.
            signal.alarm(_LOAD_SECONDS)
            try:
                ctypes.CDLL(path)
                tell(loaded=_loaded_libraries())
            except OSError as refusal:
                tell(load={"file": path, "error": str(refusal)})
            finally:
                os._exit(0)
        else:
            os.waitpid(child, 0)
    if job["device"] and not error:
        try:
            tell(device_error=wrong_sums(sys.modules["torch"], job["device"]))
        except Exception:
            tell(device_error=traceback.format_exc())


def _strings(names: dict[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in names.items() if isinstance(value, (str, int)) and value}


def _import(modules: list[str], guesses: list[str]) -> str:
    """Return the traceback of the first import that fails. A module whose name is only a guess may be absent."""
    for name in modules:
        try:
            __import__(name)
        except BaseException as error:
            if not (isinstance(error, ModuleNotFoundError) and error.name == name and name in guesses):
                frames = error.__traceback__.tb_next if error.__traceback__ else None
                return "".join(traceback.format_exception(type(error), error, frames))
    return ""


def _modules_from_files() -> list[str]:
    """List the modules but those that are part of the interpreter, which nothing can shadow."""
    return [name for name in list(sys.modules) if not FrozenImporter.find_spec(name)]


def _archs(torch: Any) -> list[str]:
    # The public function gives nothing without a usable GPU.
    flags = getattr(getattr(torch, "_C", None), "_cuda_getArchFlags", lambda: "")()
    with contextlib.suppress(Exception):
        return list(flags.split() if flags else torch.cuda.get_arch_list())
    return []


def _numpy_error(torch: Any) -> str:
    """Return why torch cannot use NumPy. Importing torch only warns about that."""
    try:
        importlib.import_module("numpy")
        torch.zeros(1).numpy()
    except (ImportError, RuntimeError) as error:
        return f"{type(error).__name__}: {str(error).strip()}"
    except AttributeError:
        pass
    return ""


def wrong_sums(torch: Any, device: Any) -> str:
    """Compute on a device, and describe the wrong values, if any. The `torch` step makes this check too."""
    values = (torch.arange(_COUNT, dtype=torch.float32).to(device) * 2 + 1).tolist()
    if not (wrong := [index for index in range(_COUNT) if values[index] != index * 2 + 1]):
        return ""
    return f"{wrong[0]} * 2 + 1 gave {values[wrong[0]]}, and {len(wrong)} of {_COUNT} such values are wrong"


def _loaded_libraries() -> list[str]:
    """List this process's libraries, by the paths at which the loader found them."""
    if sys.platform == "win32":
        kernel32, name = ctypes.WinDLL("kernel32"), ctypes.create_unicode_buffer(32768)
        handles, size = (ctypes.c_void_p * 4096)(), ctypes.c_ulong()
        kernel32.K32EnumProcessModules(ctypes.c_void_p(-1), handles, ctypes.sizeof(handles), ctypes.byref(size))
        known = (ctypes.c_void_p(handle) for handle in handles if handle)
        return [name.value for handle in known if kernel32.GetModuleFileNameW(handle, name, len(name))]
    paths = []

    def note(info: Any, size: int, data: int) -> int:
        paths.append(os.fsdecode(info[1] or b""))  # dl_phdr_info starts with an address and a name
        return 0

    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_char_p), ctypes.c_size_t, ctypes.c_void_p)
    ctypes.PyDLL(None).dl_iterate_phdr(callback(note), None)
    return paths


if sys.platform == "win32":

    def _load_on_windows(path: str, needs: dict[str, list[str]]) -> dict[str, Any] | None:
        """Load a DLL. Windows does not say which of its imports is missing, so each is tried."""
        own = {os.path.basename(file).lower(): file for file in needs}
        if not (error := _refusal(path)):
            return None
        files, missing = [path], []
        for file in files:
            for name in filter(_refusal, needs[file]):
                if name.lower() not in own:
                    missing.append(name)
                elif own[name.lower()] not in files:
                    files.append(own[name.lower()])
        return {"file": path, "error": error, "missing": missing}

    def _refusal(name: str) -> str:
        try:
            ctypes.WinDLL(name)
        except OSError as error:
            return str(error)
        return ""


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(os.path.realpath(__file__))]
    faulthandler.enable()
    if sys.platform == "win32":
        ctypes.WinDLL("kernel32").SetErrorMode(1)  # no dialog for a DLL that does not load
        for folder in filter(os.path.isdir, os.environ.get("PLANRUN_DLL_PATH", "").split(os.pathsep)):
            os.add_dll_directory(folder)
    with open(sys.argv[1], encoding="utf-8") as job_file:
        main(json.load(job_file))
    os._exit(0)  # a package's threads and exit handlers are not under test
