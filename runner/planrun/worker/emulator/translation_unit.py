"""Makes one file of host C++ out of a kernel's source, its headers and the emulator's."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..signature import with_signature_kernel
from .defaults import reporting_defaults
from .headers import is_whole_file
from .host_source import NATIVE_DIR, apply_edits, translate, without_directives, without_text
from .pruning import Pruning, prune

_MARKER = re.compile(r'^[ \t]*#[ \t]*(?:line )?\d+ "(.*)".*$', re.MULTILINE)
# Helper headers test these macros to detect the CUDA runtime.
_RUNTIME_MACROS = {"__DRIVER_TYPES_H__": "", "__CUDA_RUNTIME_H__": "", "CUDART_VERSION": "12080"}
AS_TORCH_COMPILES = (
    "__CUDA_NO_HALF_OPERATORS__",
    "__CUDA_NO_HALF2_OPERATORS__",
    "__CUDA_NO_HALF_CONVERSIONS__",
    "__CUDA_NO_BFLOAT16_CONVERSIONS__",
)


def title_of(settings: Mapping[str, Any]) -> str:
    """Return the source's file name in the compiler's messages."""
    return re.sub(r"[^\w.-]", "_", Path(settings["file"]).name if "file" in settings else f"{settings['name']}.cu")


def before_preprocessing(settings: Mapping[str, Any], flags: Iterable[tuple[str, str]], *, has_torch: bool) -> str:
    """Put the emulator's header before the source, and its entry points after.

    The user's macros come after that header, since they could clash with its names.
    """
    preamble = (
        f"#define PLANRUN_KEEP_QUALIFIERS\n{_defining(_predefined(settings))}"
        f'#include "gpu_on_cpu.h"\n{_defining(settings.get("defines", {}))}'
    )
    for flag, value in flags:
        macro, equals, text = value.partition("=")
        if flag == "-D":
            preamble += _defining({macro: text if equals else "1"})
        elif flag == "-U":
            preamble += f"#undef {macro}\n"
    if has_torch:
        preamble += '#include "torch_types.h"\n'
    code = f'{preamble}#line 1 "{title_of(settings)}"\n{settings["code"]}'
    source = with_signature_kernel(code, settings["name"], reporting_defaults(settings))
    return f'{source}\n#include "entry_points.h"\n'


def after_preprocessing(
    text: str, folder: Path, own_files: Collection[Path], kernel: str, *, has_torch: bool
) -> tuple[str, Pruning]:
    """Translate and prune what came from the user's own files. The preprocessor ran in `folder`."""
    code, bare, of_torch = [], [], set()
    for is_own, pieces in itertools.groupby(_by_file(text, folder, own_files), key=lambda pair: pair[0]):
        run = "".join(piece for _, piece in pieces)
        code.append(translate(run) if is_own else run)
        bare.append(without_directives(code[-1]) if is_own else " " * len(run))
        if has_torch and not is_own:
            of_torch.update(re.findall(r"\w+", without_text(run)))
    pruning = prune("".join(code), "".join(bare), kernel, emulated_names(), of_torch)
    qualifiers = (NATIVE_DIR / "qualifiers.h").read_text(encoding="utf-8")
    return qualifiers + apply_edits("".join(code), pruning.edits), pruning


def _predefined(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the macros that a GPU build would define: nvcc's or hipcc's for a whole file, else torch's JIT's."""
    macros = {**_RUNTIME_MACROS, **settings["arch_macros"]}
    if not is_whole_file(settings):
        return {**macros, **dict.fromkeys(AS_TORCH_COMPILES, "")}
    if "__HIPCC__" in macros or title_of(settings).endswith(".hip"):
        return {**macros, "__HIPCC__": "1"}
    return {**macros, "__CUDACC__": "1", "__CUDACC_VER_MAJOR__": "12", "__CUDACC_VER_MINOR__": "8"}


def _defining(macros: Mapping[str, str]) -> str:
    return "".join(f"#define {macro} {text}\n" for macro, text in macros.items())


def _by_file(text: str, folder: Path, own_files: Collection[Path]) -> Iterator[tuple[bool, str]]:
    """Split the preprocessor's output at its line markers. Yield each piece, after whether it is the user's."""
    own = {path.resolve() for path in own_files}
    names = tuple(path.name for path in own_files)
    start, is_own = 0, False
    for marker in _MARKER.finditer(text):
        yield is_own, text[start : marker.start()]
        name = _unescaped(marker[1])
        start, is_own = marker.start(), name.endswith(names) and (folder / name).resolve() in own
    yield is_own, text[start:]


def _unescaped(name: str) -> str:
    """Undo a marker's escapes: a backslash is doubled, and clang writes what is not ASCII in octal."""
    escaped = name.encode("utf-8", "surrogateescape")
    return codecs.decode(escaped, "unicode_escape").encode("latin-1").decode("utf-8", "surrogateescape")


def emulated_names() -> set[str]:
    """Return the names in the emulator's headers, including those that their macros make with `##`."""
    text = "".join(without_text(path.read_text(encoding="utf-8")) for path in NATIVE_DIR.glob("*_on_cpu.h"))
    names = set(re.findall(r"\w+", text))
    names.update(api + rest for rest in re.findall(r"\bapi##(\w+)", text) for api in ("cuda", "hip"))
    for pasted in re.findall(r"\w+##name\b[\w#]*", text):
        names.update(pasted.replace("##name", name).replace("##", "") for name in ("half", "bfloat16"))
    return names
