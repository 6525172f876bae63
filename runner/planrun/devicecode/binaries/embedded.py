"""Device code inside a host's object file, shared library or executable."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from planrun.devicecode.binaries import amd, nvidia, spirv
from planrun.devicecode.binaries.byte_view import ByteView
from planrun.devicecode.binaries.model import BadBinary, Container, Form, Image, Module, OverBudget
from planrun.devicecode.binaries.sections import ELF_MAGIC, Section, elf_machine, read_elf

Reader = Callable[[ByteView], tuple[Module, int]]  # returns the module at the start of a view, and its size

# Windows cuts the names of a program's sections to eight letters.
_DEVICE_SECTIONS = (".hip_fatbin", ".hip_fat", ".nv_fatbin", ".nv_fatb", "__nv_relfatbin", "__nv_rel")
_BUNDLE_SECTION = amd.BUNDLE_MAGIC.decode()
_OFFLOADING_SECTION = ".llvm.offloading"
_OFFLOADING_MAGIC = b"\x10\xff\x10\xad"


def _read_zebin(data: ByteView) -> tuple[Module, int]:
    return Module(Container.ZEBIN, (Image("zebin", Form.MACHINE_CODE),), data.place), read_elf(data).size


_BY_MAGIC: dict[bytes, Reader] = {
    amd.BUNDLE_MAGIC: amd.read_bundle,
    amd.COMPRESSED_MAGIC: amd.read_compressed_bundle,
    nvidia.FATBIN_MAGIC: nvidia.read_fatbin,
    spirv.MAGIC: spirv.read_module,
}
_BY_MACHINE: dict[int, Reader] = {
    amd.ELF_MACHINE: amd.read_code_object,
    nvidia.ELF_MACHINE: nvidia.read_cubin,
    205: _read_zebin,
}
MAGICS = (*_BY_MAGIC, ELF_MAGIC)


def reader_for(data: ByteView) -> Reader | None:
    """Return the reader of the device code that `data` starts with, if it does."""
    if data.starts_with(ELF_MAGIC):
        return _BY_MACHINE.get(elf_machine(data))
    return next((reader for magic, reader in _BY_MAGIC.items() if data.starts_with(magic)), None)


def read_series(data: ByteView) -> Iterator[Module]:
    """Read modules that follow one another with zeros between them, as a linker lays out those of several sources."""
    position = data.skip_zeros(0)
    while position < data.size:
        rest = _at(data, position)
        reader = reader_for(rest)
        if reader is None:
            raise data.bad(f"corrupt: what follows byte {position} is not device code")
        module, size = reader(rest)
        yield module
        position = data.skip_zeros(position + size)


def read_host_sections(sections: Sequence[Section], place: tuple[str, ...]) -> Iterator[Module]:
    """Read the modules in a host binary's sections.

    The empty ones, from sources with no kernel and from nvcc's link step, are left out.
    """
    return (module for module in _all_modules(sections, place) if not module.is_empty)


def _all_modules(sections: Sequence[Section], place: tuple[str, ...]) -> Iterator[Module]:
    unlinked: list[Image] = []
    for name, contents, is_data in sections:
        data = contents.inside(f"section {name}")
        if name in _DEVICE_SECTIONS:
            yield from read_series(data)
        elif name == _OFFLOADING_SECTION:
            unlinked.extend(_read_offloading(data))
        elif name.startswith(_BUNDLE_SECTION) and data.starts_with(amd.BITCODE_MAGIC):
            unlinked.append(amd.read_entry(data, name))
        elif is_data or name.startswith(_BUNDLE_SECTION):
            yield from _search(data)
    if unlinked:
        yield Module(Container.UNLINKED, tuple(unlinked), place)


def _search(data: ByteView) -> Iterator[Module]:
    """Find kernels that were linked in as plain data, as AOTInductor's are."""
    upcoming = {magic: found for magic in MAGICS if (found := data.find(magic)) is not None}
    while upcoming:
        position = min(upcoming.values())
        size = 1
        rest = _at(data, position)
        if reader := reader_for(rest):
            try:
                module, size = reader(rest)
            except OverBudget:
                raise
            except BadBinary:
                pass  # other data has these bytes too: a loader holds every magic number that it knows
            else:
                yield module
        data.budget.spend_records(1)
        end = position + size
        moved = {magic: at if at >= end else data.find(magic, end) for magic, at in upcoming.items()}
        upcoming = {magic: at for magic, at in moved.items() if at is not None}


def _read_offloading(data: ByteView) -> Iterator[Image]:
    """Read what clang's newer driver leaves in an object file for the linker: images, each with a table of strings."""
    position = 0
    while position < data.size:
        magic, size, entry_at = data.unpack("<4s4xQQ", position, "an offloading header")
        if magic != _OFFLOADING_MAGIC or size < 32:
            raise data.bad(f"corrupt: what follows byte {position} is not device code")
        binary = data.part(position, size, "an offloading image")
        strings_at, count, image_at, image_size = binary.unpack("<8xQQQQ", entry_at, "an offloading entry")
        pairs = (binary.unpack("<QQ", strings_at + 16 * index, "an offloading entry") for index in range(count))
        strings = {binary.text(key_at): binary.text(value_at) for key_at, value_at in pairs}
        label = f"{strings.get('triple', '')}-{strings.get('arch', '')}"
        image = binary.part(image_at, image_size, "an offloading image")
        if reader := reader_for(image):
            yield from reader(image)[0].images
        else:
            yield amd.read_entry(image, label)
        position = data.skip_zeros(position + size)


def _at(data: ByteView, position: int) -> ByteView:
    return data.rest(position).inside(f"byte {position}") if position else data
