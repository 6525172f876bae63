"""Task: translate CUDA to HIP with torch's own translators, and check the text."""

from __future__ import annotations

import difflib
import importlib
import os
import re
import shutil
from pathlib import Path
from typing import Any

import torch

from ..protocol import Passed, Task, TaskError, TaskFailed, TaskSkipped

_QUOTED_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"\n]+)"', re.MULTILINE)
_THREADS_PER_WARP = re.compile(r"(\d+)\s*\*\s*numWarps")
_NVIDIA_WARP_SIZE = 32
_SHOWN_LINES = 40


def run(task: Task) -> Passed:
    settings, scratch = task.settings, Path(task.scratch)
    version = _module("torch.utils.hipify", "hipify").__version__
    task.versions["torch.hipify"] = version
    source = _source(settings, scratch / "first")
    original = _read(source)
    translate = _translate_file if settings["translator"] == "file" else _translate_wrapper
    product = translate(source)
    translated = _body(product)
    _check_text(original, translated, settings)
    findings = [f"translated by torch's {settings['translator']} translator {version}"]
    if settings["idempotent"]:
        again = _body(translate(_write(scratch / "second" / source.name, translated)))
        if again != translated:
            raise TaskFailed("a second pass changes the translation", details=_diff(translated, again))
    if settings["kernel_driver"]:
        findings.append(f"warp size {_checked_warp_size(translated)}")
    return Passed("; ".join(findings), outputs={"path": str(product), "version": version})


def _module(name: str, what: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise TaskSkipped(f"torch {torch.__version__} has no {what}") from None


def _source(settings: dict[str, Any], folder: Path) -> Path:
    """Make a copy to work on, since the file translator writes beside what it reads."""
    if "file" in settings:
        original = Path(settings["file"])
        _copy_with_headers(original, original.parent, folder)
        return folder / original.name
    return _write(folder / "code.cu", _kernel_driver() if settings["kernel_driver"] else settings["code"])


def _copy_with_headers(file: Path, root: Path, folder: Path) -> None:
    copy = folder / file.relative_to(root)
    if copy.exists():
        return
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, copy)
    for name in _QUOTED_INCLUDE.findall(_read(file)):
        header = Path(os.path.normpath(file.parent / name))
        if header.is_file() and root in header.parents:
            _copy_with_headers(header, root, folder)


def _kernel_driver() -> str:
    from torch._inductor.codegen.common import get_device_op_overrides

    return str(get_device_op_overrides("cuda").kernel_driver())


def _translate_file(source: Path) -> Path:
    """Translate a file as an extension's build does, and return the translated file."""
    from torch.utils.hipify import hipify_python

    folder = str(source.parent)
    results = hipify_python.hipify(
        project_directory=folder,
        output_directory=folder,
        extra_files=[source.as_posix()],
        is_pytorch_extension=True,
        hipify_extra_files_only=True,
        show_progress=False,
    )
    result = results[str(source)]
    if not result.hipified_path:
        raise TaskFailed(f"torch did not translate {source.name}: {result.status.strip('[]')}")
    return Path(result.hipified_path)


def _translate_wrapper(source: Path) -> Path:
    translate = _module("torch._inductor.codegen.aoti_hipify_utils", "wrapper translator").maybe_hipify_code_wrapper
    original = _read(source)
    forced, unforced = translate(original, True), translate(original)
    if torch.version.hip and unforced != forced:
        raise TaskFailed("this ROCm build does not translate wrappers by itself", details=_diff(forced, unforced))
    if not torch.version.hip and unforced != original:
        raise TaskFailed("this build is not ROCm's, yet it translates wrappers", details=_diff(original, unforced))
    return _write(source.with_name(f"{source.stem}_wrapper.hip"), forced)


def _check_text(original: str, translated: str, settings: dict[str, Any]) -> None:
    faults = [f"lacks {text!r}" for text in settings["contains"] if text not in translated]
    faults += [f"still holds {text!r}" for text in settings["not_contains"] if text in translated]
    if faults:
        shown = _diff(original, translated) or "nothing was changed"
        raise TaskFailed(f"the translation {' and '.join(faults)}", details=shown)
    if "equals" in settings:
        if translated.strip() != settings["equals"].strip():
            shown = _diff(settings["equals"].strip(), translated.strip())
            raise TaskFailed("the translation is not the expected text", details=shown)
    elif translated == original and not settings["contains"]:
        raise TaskFailed("nothing was translated", remedy="If that is right, say so with `equals` or `contains`.")


def _checked_warp_size(driver: str) -> int:
    sizes = {int(size) for size in _THREADS_PER_WARP.findall(driver)}
    if not sizes:
        raise TaskFailed("the kernel driver's launch no longer multiplies numWarps by a warp size")
    expected, whose = _NVIDIA_WARP_SIZE, "CUDA's"
    if torch.version.hip:
        device = torch.cuda.get_device_properties(torch.cuda.current_device())
        expected, whose = device.warp_size, f"{device.gcnArchName}'s"
    if sizes != {expected}:
        launched = " and ".join(map(str, sorted(sizes)))
        raise TaskFailed(f"the kernel driver launches warps of {launched} threads, but {whose} have {expected}")
    return expected


def _body(product: Path) -> str:
    """Read a translation without the "generated" comment on its first line, which would make a second pass skip it."""
    from torch.utils.hipify.hipify_python import HIPIFY_C_BREADCRUMB

    return _read(product).removeprefix(HIPIFY_C_BREADCRUMB)


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8")
    except UnicodeDecodeError as error:
        raise TaskError(f"{file} is not UTF-8 (byte {error.start}), which torch's translators need") from None


def _write(file: Path, text: str) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    return file


def _diff(before: str, after: str) -> str:
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=0))
    return "\n".join(lines[2 : 2 + _SHOWN_LINES])
