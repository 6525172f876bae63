"""Compiling the device code of a file that has host code too, with nvcc or hipcc."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from ..compiler_output import decode, first_error
from ..device import architecture
from ..emulator.host_source import included_headers, without_text
from ..emulator.signature import with_signature_kernel
from ..protocol import Task, TaskError, TaskFailed

_UNIT, _PRODUCT = "planrun_unit.cu", "planrun_unit.bin"
_HOST_CODE = re.compile(r"\bmain\s*\(|<\s?<\s?<|\b(cuda|hip)Launch\w*Kernel\w*\s*\(")
_JIT_HEADER = re.compile(r"cuda\w*\.h|hip/.*")  # a JIT compiler that cannot find one of these is broken
_NAMES_AN_ARCH = re.compile(r"--?(arch|gpu-architecture|gencode|generate-code|offload-arch)\b")
# The variable makes a template's instance, and the assembly then gives the kernel's symbol as its value.
_ADDRESS = 'extern "C" { __device__ __attribute__((used)) planrun_kernel_type planrun_address = &PLANRUN_KERNEL; }\n'
_SYMBOL = re.compile(r"\bplanrun_address(?: = |:\s+\.quad\s+)([\w$.]+)")


def is_beyond_the_jit(settings: Mapping[str, Any], refusal: str) -> bool:
    """Say whether a source that NVRTC or hipRTC refused has something that only the vendor's whole compiler takes.

    Any other source gets no second try, which would hide a JIT compiler that is broken.
    """
    if settings["flags"] or "not allowed in JIT mode" in refusal:
        return True
    folders = [Path(folder) for folder in settings["include_dirs"]]
    headers = included_headers(settings["code"], folders[0], folders)
    if any(path is None and not _JIT_HEADER.fullmatch(name) for name, path in headers.items()):
        return True
    texts = [settings["code"], *(decode(path.read_bytes()) for path in headers.values() if path)]
    return any(_HOST_CODE.search(without_text(text)) for text in texts)


def compile_device_code(task: Task, device: torch.device) -> tuple[bytes, str]:
    """Return a module that holds the kernel and `planrun_signature`, and the kernel's symbol in it."""
    settings, folder = task.settings, Path(task.scratch, "device-code")
    compiler = settings["device_compiler"]
    if "path" not in compiler:
        raise TaskError(compiler["problem"], remedy=compiler["remedy"])
    folder.mkdir()
    (folder / _UNIT).write_text(_translation_unit(settings, is_hip=task.backend.is_hip), encoding="utf-8")
    command = _command(settings, architecture(device), is_hip=task.backend.is_hip)
    print(subprocess.list2cmdline(command))
    done = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, **compiler["env"]},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    output = decode(done.stdout)
    print(output, end="")
    if done.returncode or not (folder / _PRODUCT).exists():
        error = first_error(output).replace(f"{Path(settings['include_dirs'][0]).as_posix()}/", "")
        raise TaskFailed(error or f"{compiler['name']} exited with code {done.returncode} and built nothing")
    for assembly in (*folder.glob("*.ptx"), *folder.glob("*.s")):
        if symbol := _SYMBOL.search(decode(assembly.read_bytes())):
            return (folder / _PRODUCT).read_bytes(), symbol[1]
    raise TaskError(f"{compiler['name']} left no assembly that names {settings['name']}")


def _translation_unit(settings: Mapping[str, Any], *, is_hip: bool) -> str:
    lines = [f"#define {macro} {text}" for macro, text in settings.get("defines", {}).items()]
    if is_hip:
        lines.append("#include <hip/hip_runtime.h>")  # nvcc and both JIT compilers include theirs unasked
    title = Path(settings.get("file", "code.cu")).as_posix().replace('"', "_")
    source = "\n".join([*lines, f'#line 1 "{title}"', settings["code"]])
    return with_signature_kernel(source, settings["name"]) + _ADDRESS


def _command(settings: Mapping[str, Any], arch: str, *, is_hip: bool) -> list[str]:
    if is_hip:
        options, target = ["--genco", "-save-temps", "-x", "hip"], f"--offload-arch={arch}"
    else:
        options, target = ["-cubin", "--keep"], f"-arch={arch}"
    if not any(map(_NAMES_AN_ARCH.match, settings["flags"])):
        options.append(target)
    if not any(flag.startswith(("-std", "--std")) for flag in settings["flags"]):
        options.append("-std=c++17")  # as on the cpu backend; an older hipcc's own is C++11
    includes = [f"-I{folder}" for folder in settings["include_dirs"]]
    return [settings["device_compiler"]["path"], *options, *includes, *settings["flags"], _UNIT, "-o", _PRODUCT]
