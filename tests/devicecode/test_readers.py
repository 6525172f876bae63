"""The readers, on what real compilers make and on the same files damaged."""

import hashlib
import os
import re
import struct
import subprocess
import sys
import tracemalloc
import zipfile
import zlib

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from planrun.devicecode.archs import in_order, parse_archs, satisfies
from planrun.devicecode.binaries import BadBinary, amd, find_gaps, read_modules
from tests.devicecode.toolchains import AMD_ARCHS, tool, zip_up

pytestmark = pytest.mark.slow

TWO = {"gfx90a", "gfx1100"}
CUDA = {"sm_80", "sm_90", "compute_90"}
# Each sample's modules.
CONTENTS = {
    "object.hsaco": [{"gfx1151"}],
    "features.hsaco": [{"gfx942:xnack+", "gfx90a:sramecc+:xnack-", "gfx11-generic"}],
    "six.hsaco": [set(AMD_ARCHS)],
    "two.hsaco": [TWO],
    "zstd3.hsaco": [TWO],
    "zstd2.hsaco": [TWO],
    "bitcode.hsaco": [TWO],
    "hipcc.hsaco": [{"gfx908", "gfx1030"}],
    "a.o": [TWO],
    "rdc.o": [TWO],
    "new-driver.o": [TWO],
    "hip.so": [TWO],
    "uneven.so": [{"gfx90a"}, TWO],
    "uneven.a": [TWO, {"gfx90a"}],
    "hip.obj": [TWO],
    "hip.dll": [TWO],
    "sm80.cubin": [{"sm_80"}],
    "sm90a.cubin": [{"sm_90a"}],
    "kernel.ptx": [{"compute_90"}],
    "cuda.fatbin": [CUDA],
    "packed.fatbin": [{"sm_90a", "compute_90a", "sm_100f", "lto_120"}],
    "cuda.so": [CUDA],
    "kernel.spv": [{"spirv"}],
    "as-data.so": [TWO, CUDA, {"spirv"}, {"sm_80"}, {"gfx1151"}],
    "model.pt2": [TWO],
    "plain.so": [],
}
# Text has no length to check, and an archive that is cut between members is a whole archive.
BINARY = [name for name in CONTENTS if name not in ("kernel.ptx", "uneven.a")]


def contents(path):
    return [{image.arch for image in module.images} for module in read_modules(path)]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("damaged") / "file"

    def write(data):
        path.write_bytes(data)
        return path

    return write


@pytest.mark.parametrize("name", CONTENTS)
def test_each_format_is_read(samples, name):
    assert contents(samples[name]) == CONTENTS[name]


def test_machine_code_and_ptx_are_told_apart(samples):
    (module,) = read_modules(samples["packed.fatbin"])
    forms = {image.arch: image.form.value for image in module.images}
    assert forms == {"sm_90a": "machine code", "sm_100f": "machine code", "compute_90a": "PTX", "lto_120": "bitcode"}


def test_every_processor_that_llvm_knows_is_named_by_its_number(tmp_path):
    llc = tool("llc-22")
    listing = subprocess.run([llc, "-march=amdgcn", "-mcpu=help"], capture_output=True, text=True, input="").stderr
    processors = re.findall(r"^  (gfx\d\S+) +- Select the", listing, re.MULTILINE)
    assert len(processors) > 45
    for processor in processors:
        command = [llc, "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={processor}", "-filetype=obj", "-o", tmp_path / "empty.o"]
        subprocess.run(command, input=b"", check=True)
        assert contents(tmp_path / "empty.o") == [{processor}]


def test_a_processor_newer_than_the_table_is_named_by_its_metadata(samples, written):
    data = bytearray(samples["object.hsaco"].read_bytes().replace(b"--gfx1151", b"--gfx1399"))
    data[48] = 0xEE
    assert contents(written(data)) == [{"gfx1399"}]


def test_llvm_unbundles_what_we_bundle(samples, tmp_path):
    code = samples["object.hsaco"].read_bytes()
    (tmp_path / "ours").write_bytes(amd.write_bundle({"gfx1151": code}))
    target = "--targets=hipv4-amdgcn-amd-amdhsa--gfx1151"
    command = [tool("clang-offload-bundler-22"), "--unbundle", "--type=o", target, "--input=ours", "--output=back"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "back").read_bytes() == code


def compressed(bundle, payload, method, version=3, size=None):
    size, digest = size or len(bundle), hashlib.md5(bundle).digest()[:8]
    sizes = struct.pack("<I", size) if version == 1 else struct.pack("<QQ", 32 + len(payload), size)
    return b"CCOB" + struct.pack("<HH", version, method) + sizes + digest + payload


@pytest.mark.parametrize("version", [1, 3])
@pytest.mark.parametrize(("method", "compress"), [(0, zlib.compress), (1, zstandard.compress)])
def test_the_compressions_of_older_clangs_are_read_one_after_another(samples, written, version, method, compress):
    bundle = samples["two.hsaco"].read_bytes()
    one = compressed(bundle, compress(bundle), method, version)
    assert contents(written(one + bytes(100) + one)) == [TWO, TWO]


@pytest.mark.parametrize("name", BINARY)
@given(data=st.data())
def test_a_cut_file_is_an_error(samples, written, name, data):
    whole = samples[name].read_bytes()
    length = data.draw(st.integers(0, len(whole.rstrip(b"\0")) - 1))
    with pytest.raises(BadBinary):
        read_modules(written(whole[:length]))


@pytest.mark.parametrize("name", ["kernel.spv", "zstd3.hsaco", "packed.fatbin"])
def test_every_cut_of_the_small_formats_is_an_error(samples, written, name):
    whole = samples[name].read_bytes()
    for length in range(0, len(whole), 4):
        with pytest.raises(BadBinary):
            read_modules(written(whole[:length]))


@pytest.mark.parametrize("name", CONTENTS)
@settings(max_examples=60)
@given(data=st.data())
def test_damage_gives_an_answer_or_a_one_line_error(samples, written, name, data):
    damaged = bytearray(samples[name].read_bytes())
    size = len(damaged)
    # Headers are at the start and tables at the end.
    places = st.integers(0, min(size, 400) - 1) | st.integers(max(0, size - 1500), size - 1) | st.integers(0, size - 1)
    junk = st.sampled_from([b"\xff" * 8, bytes(8), b"\xff\xff\xff\x7f"]) | st.binary(min_size=1, max_size=4)
    for place, replacement in data.draw(st.lists(st.tuples(places, junk), min_size=1, max_size=4)):
        damaged[place : place + len(replacement)] = replacement
    try:
        said = [str(module) for module in read_modules(written(damaged))]
    except BadBinary as error:
        said = [str(error)]
    assert all(line.isprintable() for line in said)


@pytest.mark.portable
@given(
    magic=st.sampled_from([*(amd.BUNDLE_MAGIC, b"CCOB\3\0\1\0", b"\x50\xed\x55\xba\1\0"), b"\x7fELF\2\1", b"PK\3\4"]),
    rest=st.binary(max_size=200),
)
def test_junk_after_a_magic_number_is_an_error(written, magic, rest):
    with pytest.raises(BadBinary):
        read_modules(written(magic + rest))


def test_a_label_that_lies_is_an_error(samples, written):
    with pytest.raises(BadBinary, match="labelled gfx942 but holds code for gfx1151"):
        read_modules(written(amd.write_bundle({"gfx942": samples["object.hsaco"].read_bytes()})))
    fatbin = bytearray(samples["cuda.fatbin"].read_bytes())
    fatbin[16 + 28] = 86
    with pytest.raises(BadBinary, match="labelled sm_86 but holds code for sm_80"):
        read_modules(written(fatbin))


def test_an_empty_entry_is_not_code(samples, written):
    bundle = amd.write_bundle({"gfx942": b"", "gfx1151": samples["object.hsaco"].read_bytes()})
    assert contents(written(bundle)) == [{"gfx1151"}]


def test_a_changed_bit_in_a_compressed_bundle_is_an_error(samples, written):
    bundle = samples["two.hsaco"].read_bytes()
    with pytest.raises(BadBinary, match="checksum"):
        read_modules(written(compressed(bundle, zstandard.compress(bundle[:-1] + b"\1"), method=1)))


def test_a_damaged_kernel_in_a_package_is_named(samples, tmp_path):
    for data in (samples["two.hsaco"].read_bytes()[:5000], b"", b"no magic"):
        with pytest.raises(BadBinary, match=r"in model/k\.hsaco"):
            read_modules(zip_up(tmp_path / "model.pt2", {"k.hsaco": data}))


def zeros_as_zstd(mebibytes):
    stream = zstandard.ZstdCompressor(level=1).compressobj()
    return b"".join(stream.compress(bytes(1 << 20)) for _ in range(mebibytes)) + stream.flush()


def overlapping_bundle(code_object):
    """Each of 2,000 entries is the same code object, which has 60,000 sections."""
    (table_at,) = struct.unpack_from("<Q", code_object, 40)
    swollen = bytearray(code_object.ljust(table_at + 64 * 60_000, b"\0"))
    struct.pack_into("<H", swollen, 60, 60_000)
    label = b"hipv4-amdgcn-amd-amdhsa--gfx1151"
    entry = struct.pack("<QQQ", 32 + 2000 * (24 + len(label)), len(swollen), len(label)) + label
    bundle = amd.BUNDLE_MAGIC + struct.pack("<Q", 2000) + entry * 2000 + swollen
    return compressed(bundle, zstandard.compress(bundle), method=1)


def test_overlapping_tables_run_out_of_budget(samples, written):
    with pytest.raises(BadBinary, match="far more records"):
        read_modules(written(overlapping_bundle(samples["object.hsaco"].read_bytes())))


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: amd.BUNDLE_MAGIC + b"\xff" * 8, "table of 18446744073709551615 entries"),
        (lambda: compressed(b"", zeros_as_zstd(1), 1, size=1 << 40), "far larger"),
        (lambda: compressed(b"", zeros_as_zstd(200), 1, size=100), "does not expand to the 100 bytes"),
        (lambda: compressed(b"", zeros_as_zstd(100), 1, size=100 << 20), "checksum"),
    ],
)
def test_a_small_file_cannot_claim_much_memory(written, make, said):
    path = written(make())
    tracemalloc.start()
    try:
        with pytest.raises(BadBinary, match=said):
            read_modules(path)
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()


def test_a_package_with_an_unbounded_compression_is_refused(tmp_path):
    with pytest.raises(BadBinary, match="method 12"):
        read_modules(zip_up(tmp_path / "model.pt2", {}, zipfile.ZIP_BZIP2))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(BadBinary, match="not a regular file"):
        read_modules(tmp_path / "pipe")


def test_every_module_must_have_every_architecture_of_its_vendor(samples):
    modules = read_modules(samples["uneven.so"])
    assert [(gap.archs, gap.module) for gap in find_gaps(modules, ["gfx90a", "gfx1100"])] == [(["gfx1100"], modules[0])]
    assert not find_gaps(modules, ["gfx90a", "gfx1100"], anywhere=True)
    assert not find_gaps([*modules, *read_modules(samples["cuda.fatbin"])], ["gfx90a", "sm_90"])


def test_bitcode_counts_only_before_linking(samples):
    assert find_gaps(read_modules(samples["bitcode.hsaco"]), ["gfx90a"])
    assert not find_gaps(read_modules(samples["rdc.o"]), ["gfx90a"])


@pytest.mark.parametrize(
    ("found", "wanted", "enough"),
    [
        ("gfx90a:xnack-", "gfx90a", True),
        ("gfx90a", "gfx90a:xnack-", True),
        ("gfx90a:xnack+", "gfx90a:xnack-", False),
        ("gfx90a", "gfx90c", False),
        ("gfx11-generic", "gfx1100", False),
        ("sm_90a", "sm_90", True),
        ("sm_90", "sm_90a", False),
        ("compute_90", "sm_90", False),
        ("sm_90", "compute_90", False),
        ("compute_90a", "compute_90", False),
        ("sm_100", "sm_10", False),
    ],
)
def test_what_counts_as_code_for_an_architecture(found, wanted, enough):
    assert satisfies(found, wanted) is enough


def test_names_ignore_case_separators_and_the_order_of_features():
    written = ["GFX90a:XNACK-:sramecc+; SM_90", "gfx1100,sm_90", "SPIR-V"]
    assert parse_archs(written) == ["gfx90a:sramecc+:xnack-", "sm_90", "gfx1100", "spirv"]
    assert in_order(["sm_100", "sm_90a", "gfx1100", "gfx90a"]) == ["gfx90a", "gfx1100", "sm_90a", "sm_100"]
