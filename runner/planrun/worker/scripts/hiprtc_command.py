"""`python hiprtc_command.py LIBRARY SOURCE PRODUCT OPTION...`: hipRTC as a compiler's command. It needs no torch.

It has a process to itself because hipRTC crashes on an architecture that it does not know.
"""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path


def main(library: str, source: str, product: str, *options: str) -> str | None:
    """Compile the source. Return the reason if that fails."""
    if sys.platform == "win32":
        # hipRTC loads its builtins and the code object manager by name.
        os.add_dll_directory(os.path.dirname(library))
        os.environ["PATH"] = os.path.dirname(library) + os.pathsep + os.environ.get("PATH", "")
    try:
        hiprtc = ctypes.CDLL(library)
        hiprtc.hiprtcGetErrorString.restype = ctypes.c_char_p
    except (OSError, AttributeError) as error:
        return f"error: hipRTC cannot be loaded: {error}"
    program = ctypes.c_void_p()
    name = os.fsencode(os.path.basename(source))
    status = hiprtc.hiprtcCreateProgram(ctypes.byref(program), Path(source).read_bytes(), name, 0, None, None)
    if not status:
        words = (ctypes.c_char_p * len(options))(*map(os.fsencode, options))
        status = hiprtc.hiprtcCompileProgram(program, len(options), words)
        sys.stderr.buffer.write(_fetch(hiprtc, "hiprtcGetProgramLog", program).rstrip(b"\0"))
        sys.stderr.flush()
    if status:
        return f"error: {hiprtc.hiprtcGetErrorString(status).decode()} ({status})"
    Path(product).write_bytes(_fetch(hiprtc, "hiprtcGetCode", program))
    return None


def _fetch(hiprtc: ctypes.CDLL, getter: str, program: ctypes.c_void_p) -> bytes:
    size = ctypes.c_size_t()
    getattr(hiprtc, f"{getter}Size")(program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value + 1)
    if size.value:
        getattr(hiprtc, getter)(program, buffer)
    return buffer.raw[: size.value]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
