"""AMD code objects, and the clang offload bundles that hold one for each architecture."""

from __future__ import annotations

import hashlib
import re
import struct
import zlib
from collections.abc import Iterator, Mapping
from types import SimpleNamespace

from planrun.devicecode.archs import SPIRV, parse_archs, processor_of
from planrun.devicecode.binaries import spirv
from planrun.devicecode.binaries.byte_view import CHUNK_BYTES, ByteView
from planrun.devicecode.binaries.model import Container, Form, Image, Module
from planrun.devicecode.binaries.sections import ELF_MAGIC, Elf, read_elf

ELF_MACHINE = 224
BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"
BITCODE_MAGIC = b"BC\xc0\xde"

# The low byte of e_flags. A processor that is newer than this table is named by the code object's metadata.
_PROCESSORS = {
    0x20: "600", 0x21: "601", 0x22: "700", 0x23: "701", 0x24: "702", 0x25: "703", 0x26: "704", 0x28: "801",
    0x29: "802", 0x2A: "803", 0x2B: "810", 0x2C: "900", 0x2D: "902", 0x2E: "904", 0x2F: "906", 0x30: "908",
    0x31: "909", 0x32: "90c", 0x33: "1010", 0x34: "1011", 0x35: "1012", 0x36: "1030", 0x37: "1031", 0x38: "1032",
    0x39: "1033", 0x3A: "602", 0x3B: "705", 0x3C: "805", 0x3D: "1035", 0x3E: "1034", 0x3F: "90a", 0x41: "1100",
    0x42: "1013", 0x43: "1150", 0x44: "1103", 0x45: "1036", 0x46: "1101", 0x47: "1102", 0x48: "1200", 0x49: "1250",
    0x4A: "1151", 0x4C: "942", 0x4E: "1201", 0x4F: "950", 0x51: "9-generic", 0x52: "10-1-generic",
    0x53: "10-3-generic", 0x54: "11-generic", 0x55: "1152", 0x58: "1153", 0x59: "12-generic", 0x5A: "1251",
    0x5F: "9-4-generic",
}  # fmt: skip
_FEATURE_SHIFTS = {"sramecc": 10, "xnack": 8}
_FEATURE_SIGNS = {2: "-", 3: "+"}  # 0 is "not supported" and 1 is "either"
_FIRST_ABI_WITH_SIGNS = 2  # code object version 4
_METADATA_TARGET = b"amdgcn-amd-amdhsa--"
_TARGET_IN_LABEL = re.compile(r"-(gfx[\w:+-]+|sm_\d+[af]?|amdgcnspirv)$")
_COMPRESSED_HEADERS = {1: "<8xI8s", 2: "<8xII8s", 3: "<8xQQ8s"}
_ZLIB, _ZSTD = 0, 1
_BUNDLE_ALIGNMENT = 4096  # HIP's loader needs it


def read_code_object(data: ByteView) -> tuple[Module, int]:
    elf = read_elf(data)
    if elf.machine != ELF_MACHINE:
        raise data.bad("corrupt: not an AMD code object")
    image = Image(_processor(elf, data) + _features(elf), Form.MACHINE_CODE if _has_kernel(elf) else Form.EMPTY)
    return Module(Container.CODE_OBJECT, (image,), data.place), elf.size


def _processor(elf: Elf, data: ByteView) -> str:
    if known := _PROCESSORS.get(elf.flags & 0xFF):
        return f"gfx{known}"
    for section in elf.sections:
        found = section.data.find(_METADATA_TARGET) if section.name == ".note" else None
        if found is not None and (name := re.match(r"gfx[0-9a-z-]+", section.data.text(found + len(_METADATA_TARGET)))):
            return name[0]
    raise data.bad(f"the AMD code object is for an unknown processor, number {elf.flags & 0xFF:#x}")


def _has_kernel(elf: Elf) -> bool:
    """Look for a kernel's descriptor, NAME.kd, which every version of the format but the first has."""
    names = (section.data for section in elf.sections if section.name in (".dynstr", ".strtab"))
    return not elf.abi_version or any(table.find(b".kd\0") is not None for table in names)


def _features(elf: Elf) -> str:
    if elf.abi_version < _FIRST_ABI_WITH_SIGNS:
        return ""
    signs = {name: _FEATURE_SIGNS.get(elf.flags >> shift & 3) for name, shift in _FEATURE_SHIFTS.items()}
    return "".join(f":{name}{sign}" for name, sign in signs.items() if sign)


def read_bundle(data: ByteView) -> tuple[Module, int]:
    magic, count = data.unpack("<24sQ", 0, "the offload bundle's header")
    if magic != BUNDLE_MAGIC or not count:
        raise data.bad("corrupt: not an offload bundle")
    data.part(32, 24 * count, f"the offload bundle's table of {count} entries")
    images = []
    position = size = 32
    for _ in range(count):
        offset, length, label_length = data.unpack("<QQQ", position, "the offload bundle's table")
        label = data.part(position + 24, label_length, "the name of an entry").text(0)
        position += 24 + label_length
        entry = data.part(offset, length, f"entry {label}")
        size = max(size, position, offset + length)
        # An empty entry names an architecture and holds nothing for it.
        if length and not label.startswith("host-"):
            images.append(read_entry(entry.inside(f"entry {label}"), label))
    return Module(Container.BUNDLE, tuple(images), data.place), size


def read_entry(data: ByteView, label: str) -> Image:
    """Read what a bundle's entry really holds. The runtime trusts the label, so the two must agree."""
    target = _TARGET_IN_LABEL.search(label)
    if not target and "spir" not in label:
        raise data.bad("corrupt: its name holds no architecture")
    arch = parse_archs([target[1]])[0] if target else SPIRV
    if data.starts_with(BITCODE_MAGIC):
        return Image(arch, Form.BITCODE)
    if data.starts_with(spirv.MAGIC) and "spirv" in arch:
        spirv.read_module(data)
        return Image(arch, Form.SPIRV)
    if not data.starts_with(ELF_MAGIC):
        raise data.bad("corrupt: it holds neither a code object nor bitcode")
    (image,) = read_code_object(data)[0].images
    if processor_of(image.arch) != processor_of(arch):
        raise data.bad(f"it is labelled {arch} but holds code for {image.arch}")
    return image


def read_compressed_bundle(data: ByteView) -> tuple[Module, int]:
    version, method = data.unpack("<4xHH", 0, "the compressed bundle's header")
    if version not in _COMPRESSED_HEADERS or method not in (_ZLIB, _ZSTD):
        raise data.bad(f"the compressed bundle has an unknown format: version {version}, method {method}")
    layout = _COMPRESSED_HEADERS[version]
    *total, expanded_size, digest = data.unpack(layout, 0, "the compressed bundle's header")
    header_size = struct.calcsize(layout)
    # Version 1 does not state its size.
    size = total[0] if total else data.find(COMPRESSED_MAGIC + b"\1\0", header_size) or data.size
    payload = data.part(0, size, "the compressed bundle").rest(header_size)
    with data.expanded(_inflated(payload) if method == _ZLIB else _unzstd(payload), expanded_size) as bundle:
        checksum = hashlib.md5(usedforsecurity=False)
        for chunk in bundle.chunks():
            checksum.update(chunk)
        if checksum.digest()[:8] != digest:
            raise data.bad("corrupt: the compressed bundle's checksum is wrong")
        return read_bundle(bundle)[0]._replace(container=Container.COMPRESSED_BUNDLE), size


def _inflated(payload: ByteView) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    try:
        for chunk in payload.chunks():
            while not stream.eof and (expanded := stream.decompress(chunk, CHUNK_BYTES)):
                yield expanded
                chunk = stream.unconsumed_tail
            if stream.eof:
                return
    except zlib.error as error:
        raise payload.bad(f"corrupt: the compressed bundle cannot be expanded: {error}") from None
    raise payload.bad("cut short: the compressed bundle ends early")


def _unzstd(payload: ByteView) -> Iterator[bytes]:
    import zstandard

    chunks = payload.chunks()
    stream = SimpleNamespace(read=lambda size: next(chunks, b""))
    try:
        yield from zstandard.ZstdDecompressor().read_to_iter(stream, CHUNK_BYTES, CHUNK_BYTES)
    except zstandard.ZstdError as error:
        raise payload.bad(f"corrupt: the compressed bundle cannot be expanded: {error}") from None


def write_bundle(code_objects: Mapping[str, bytes]) -> bytes:
    """Make one file that HIP can load, out of a code object for each architecture."""
    entries = {b"host-x86_64-unknown-linux-gnu-": b""}
    entries.update((f"hipv4-amdgcn-amd-amdhsa--{arch}".encode(), code) for arch, code in code_objects.items())
    table = BUNDLE_MAGIC + struct.pack("<Q", len(entries))
    table_size = len(table) + sum(24 + len(label) for label in entries)
    body = b""
    for label, code in entries.items():
        body += bytes(-(table_size + len(body)) % _BUNDLE_ALIGNMENT)
        table += struct.pack("<QQQ", table_size + len(body), len(code), len(label)) + label
        body += code
    return table + body
