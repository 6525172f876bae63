"""Names of architectures: gfx90a:xnack-, sm_90, compute_90, spirv."""

from __future__ import annotations

import re
from collections.abc import Iterable

AMD, NVIDIA, INTEL = "AMD", "NVIDIA", "Intel"
SPIRV = "spirv"

_NAMES = {
    AMD: re.compile(r"gfx(\d[0-9a-f]{2,3}|\d+(-\d+)?-generic)(:(xnack|sramecc)[+-])*|amdgcnspirv"),
    NVIDIA: re.compile(r"(sm|compute|lto)_\d{2,3}[af]?"),
    INTEL: re.compile(r"spirv|zebin"),
}
_ALIASES = {"spir-v": SPIRV, "spirv64": SPIRV, "spir64": SPIRV, "spv": SPIRV}
# The processors that run each of LLVM's generic targets.
_GENERIC = {
    "gfx9-generic": "gfx90[02469c]",
    "gfx9-4-generic": "gfx94.|gfx950",
    "gfx10-1-generic": "gfx101.",
    "gfx10-3-generic": "gfx103.",
    "gfx11-generic": "gfx11[05].",
    "gfx12-generic": "gfx120.",
}


def parse_archs(written: Iterable[str]) -> list[str]:
    """Return the canonical names, each once. An item may hold several, as PYTORCH_ROCM_ARCH does."""
    words = (word for item in written for word in re.split(r"[\s,;]+", item.lower()) if word)
    return list(dict.fromkeys(_canonical(_ALIASES.get(word, word)) for word in words))


def arch_problems(written: Iterable[str]) -> list[str]:
    """Say what is wrong with a list of architectures."""
    archs = parse_archs(written)
    if not archs:
        return ["no architecture is named"]
    return [
        f"{arch!r} is not the name of an architecture, such as gfx90a, gfx90a:xnack-, sm_90, compute_90 or spirv"
        for arch in archs
        if not vendor_of(arch)
    ]


def vendor_of(arch: str) -> str:
    """Return an architecture's vendor, or "" if this is no architecture's name."""
    return next((vendor for vendor, pattern in _NAMES.items() if pattern.fullmatch(arch)), "")


def processor_of(arch: str) -> str:
    """Drop an architecture's features: gfx90a:xnack- becomes gfx90a."""
    return arch.partition(":")[0]


def satisfies(found: str, wanted: str) -> bool:
    """Return whether code built for `found` was built for `wanted`. sm_80 would run on sm_86, but does not count."""
    if wanted.startswith("sm_"):
        # sm_90a is machine code for the same chip as sm_90. The PTX of compute_90a is not portable like compute_90's.
        return found in (wanted, f"{wanted}a", f"{wanted}f")
    opposites = {feature[:-1] + ("-" if feature.endswith("+") else "+") for feature in wanted.split(":")[1:]}
    return processor_of(found) == processor_of(wanted) and opposites.isdisjoint(found.split(":")[1:])


def runs_on(found: str, gpu: str) -> bool:
    """Return whether a GPU can load code built for `found`: sm_86 loads sm_80's, and compiles compute_75's."""
    found, gpu = processor_of(found), processor_of(gpu)
    built, card = (re.fullmatch(r"(sm|compute)_(\d+)([af]?)", name) for name in (found, gpu))
    if built and card:
        number, capability = int(built[2]), int(card[2])
        if built[3] == "a":
            return number == capability
        is_portable = built[1] == "compute" and not built[3]
        return number <= capability and (is_portable or number // 10 == capability // 10)
    if found.endswith("-generic"):
        return bool(re.match(_GENERIC.get(found, found.partition("-")[0]), gpu))
    return found == gpu or (found == "amdgcnspirv" and vendor_of(gpu) == AMD)


def in_order(archs: Iterable[str]) -> list[str]:
    """Sort the names, each once, with gfx90a before gfx1100 and sm_90 before sm_100."""

    def rank(arch: str) -> tuple[str, int, str]:
        family, number = re.findall(r"^(\D*)(\w*)", arch)[0]
        return family, len(number if family == "gfx" else number.rstrip("af")), arch

    return sorted(set(archs), key=rank)


def _canonical(arch: str) -> str:
    processor, *features = arch.split(":")
    return ":".join([processor, *sorted(features)])
