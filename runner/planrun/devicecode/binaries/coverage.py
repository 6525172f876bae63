"""Which of the wanted architectures a file lacks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from planrun.devicecode.archs import AMD, NVIDIA, satisfies, vendor_of
from planrun.devicecode.binaries.model import Container, Form, Module


class Gap(NamedTuple):
    archs: list[str]
    module: Module | None  # None if no module has them


def find_gaps(modules: Sequence[Module], wanted: Sequence[str], *, anywhere: bool = False) -> list[Gap]:
    """List the wanted architectures that the modules lack.

    Unless `anywhere`, every module must have every wanted architecture of its vendor, since one lost kernel is a crash.
    """
    absent = [arch for arch in wanted if not any(_has(module, arch) for module in modules)]
    gaps = [Gap(absent, None)] if absent else []
    if anywhere:
        return gaps
    present = [arch for arch in wanted if arch not in absent]
    for module in modules:
        # Only a fatbin or an offload bundle can have no image.
        vendors = {vendor_of(image.arch) for image in module.images}
        vendors = vendors or {NVIDIA if module.container is Container.FATBIN else AMD}
        if lacking := [arch for arch in present if vendor_of(arch) in vendors and not _has(module, arch)]:
            gaps.append(Gap(lacking, module))
    return gaps


def _has(module: Module, arch: str) -> bool:
    # No GPU loads bitcode, so it counts only where a linker is still to come.
    takes_bitcode = module.container is Container.UNLINKED or arch.startswith("lto_")
    useless = (Form.EMPTY,) if takes_bitcode else (Form.EMPTY, Form.BITCODE)
    return any(satisfies(image.arch, arch) and image.form not in useless for image in module.images)
