"""List the GPU architectures that a binary, a library or a package holds code for."""

from __future__ import annotations

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from planrun.devicecode.archs import in_order
from planrun.devicecode.binaries import BadBinary, Form, Module, read_modules
from planrun.errors import UsageError
from planrun.results import ExitCode


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a code object, offload bundle, cubin, fatbin, PTX or SPIR-V; a library or program; a .pt2 or a wheel",
    )
    detail = parser.add_mutually_exclusive_group()
    detail.add_argument("--modules", action="store_true", help="also list each module and where it lies")
    detail.add_argument("--json", action="store_true", help="print all of it as JSON")


def main(arguments: argparse.Namespace) -> int:
    try:
        modules = read_modules(Path(arguments.file))
    except BadBinary as error:
        raise UsageError(f"{arguments.file}: {error}") from None
    if arguments.json:
        archs = in_order(image.arch for module in modules for image in module.images if image.form is not Form.EMPTY)
        print(json.dumps({"file": arguments.file, "archs": archs, "modules": list(map(_as_json, modules))}, indent=2))
    else:
        print("\n".join(_lines(arguments.file, modules, arguments.modules)))
    return ExitCode.FAILED if all(module.is_empty for module in modules) else ExitCode.GOOD


def _as_json(module: Module) -> dict[str, Any]:
    images = [{"arch": image.arch, "form": image.form.value} for image in module.images]
    return {"container": module.container.value, "place": list(module.place), "images": images}


def _lines(file: str, modules: list[Module], each_module: bool) -> Iterator[str]:
    if not (holders := Counter(image for module in modules for image in set(module.images))):
        yield f"{file}: no device code"
        return
    containers = Counter(module.container.value for module in modules)
    yield f"{file}: {', '.join(name if count == 1 else f'{count} {name}s' for name, count in containers.items())}"
    total = len(modules)
    for form in Form:
        if counts := {image.arch: count for image, count in holders.items() if image.form is form}:
            shares = {arch: f" (in {count} of {total})" if count < total else "" for arch, count in counts.items()}
            yield f"  {form.value + ':':14}{', '.join(arch + shares[arch] for arch in in_order(counts))}"
    if each_module:
        for module in modules:
            yield f"  {module}: {', '.join(image.arch for image in module.images) or 'empty'}"
