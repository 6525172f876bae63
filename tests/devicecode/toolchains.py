"""The real compilers that .ci/install/gpu-compilers.sh installs, and sample binaries made with them."""

import os
import re
import shutil
import subprocess
import zipfile
from functools import cache
from pathlib import Path

from filelock import FileLock

from tests.support import ROOT, built_once, need, tools_dir

SAXPY = ROOT / "assets" / "Multi_Arch" / "saxpy.cu"
AMD_ARCHS = ["gfx908", "gfx90a", "gfx942", "gfx1100", "gfx1151", "gfx1201"]
_CLANG_HELPERS = {"clang-offload-bundler": "clang-tools-22", "lld": "lld-22", "llvm-offload-binary": "llvm-22"}


def search_path():
    """PATH as gpu-compilers.env leaves it."""
    extra = [tools_dir() / "hiprtc-only" / "bin", tools_dir() / "nvcc" / "nvidia" / "cu13" / "bin"]
    return os.pathsep.join([os.environ["PATH"], *map(str, extra)])


def tool(name):
    return need(shutil.which(name, path=f"{search_path()}{os.pathsep}/usr/local/cuda/bin"), name)


@cache
def hip_clang():
    """clang++-22, with the helpers that it starts for HIP. Debian has them in other packages."""
    clang = tool("clang++-22")
    for helper, package in _CLANG_HELPERS.items():
        found = subprocess.run([clang, f"-print-prog-name={helper}"], capture_output=True, text=True, check=True)
        need(shutil.which(found.stdout.strip()), f"{helper}, from {package}")
    return clang


def hipcc():
    """Debian's hipcc, with the headers and device libraries that it builds against."""
    need(Path("/usr/include/hip/hip_runtime.h").exists(), "HIP's headers, from libamdhip64-dev")
    need(any(Path("/usr/lib").glob("*/amdgcn/bitcode/ocml.bc")), "ROCm's bitcode, from rocm-device-libs")
    return tool("hipcc")


@cache
def nvcc():
    """nvcc, with the host compiler that it preprocesses with."""
    tool("g++")
    banner = subprocess.run([tool("nvcc"), "--version"], capture_output=True, text=True).stdout
    release = re.search(r"release (\d+)\.(\d+)", banner)
    need(release and (int(release[1]), int(release[2])) >= (12, 9), "nvcc 12.9 or later, for sm_100f")
    return tool("nvcc")


def hiprtc():
    library = tools_dir() / "hiprtc" / "lib" / "libhiprtc.so"
    return need(library.exists() and library, "hipRTC")


def offload(archs):
    return " ".join(f"--offload-arch={arch}" for arch in archs)


_BARE_KERNEL = """
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, __SIZE_TYPE__, void*);
extern "C" __attribute__((global)) void NAME(float* x) { *x += 1; }
"""
_CALLS = "void twice(global float* x) { *x *= 2; }\nkernel void k(global float* x) { twice(x); }\n"
_CLANG = "clang++-22 -x hip -nogpuinc -nogpulib -O3"
_TWO = offload(["gfx90a", "gfx1100"])
_DEVICE = f"{_CLANG} --cuda-device-only a.cu"
_FATBIN = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]"
_WINDOWS = f"{_CLANG} --target=x86_64-pc-windows-msvc {_TWO}"

# A word in braces is another sample, made first.
RECIPES = {
    "object.hsaco": f"{_DEVICE} --no-gpu-bundle-output --offload-arch=gfx1151",
    "features.hsaco": f"{_DEVICE} {offload(['gfx942:xnack+', 'gfx90a:sramecc+:xnack-', 'gfx11-generic'])}",
    "six.hsaco": f"{_DEVICE} {offload(AMD_ARCHS)}",
    "two.hsaco": f"{_DEVICE} {_TWO}",
    "zstd3.hsaco": f"{_DEVICE} {_TWO} --offload-compress",
    "zstd2.hsaco": f"env COMPRESSED_BUNDLE_FORMAT_VERSION=2 {_DEVICE} {_TWO} --offload-compress",
    "bitcode.hsaco": f"{_DEVICE} {_TWO} -emit-llvm -c --gpu-bundle-output",
    "hipcc.hsaco": f"env HIP_PLATFORM=amd hipcc --genco {offload(['gfx908', 'gfx1030'])} -nogpuinc a.cu",
    "a.o": f"{_CLANG} {_TWO} -fPIC -c a.cu",
    "b.o": f"{_CLANG} --offload-arch=gfx90a --offload-compress -fPIC -c b.cu",
    "rdc.o": f"{_CLANG} {_TWO} -fgpu-rdc --no-offload-new-driver -c a.cu",
    "new-driver.o": f"{_CLANG} {_TWO} -fgpu-rdc --offload-new-driver -c a.cu",
    "hip.so": "cc -shared {a.o}",
    "uneven.so": "cc -shared {b.o} {a.o}",
    "hip.obj": f"{_WINDOWS} -c a.cu",
    "hip.dll": "lld-link-22 /dll /noentry /force:unresolved {hip.obj} /out:hip.dll",
    "uneven.a": "ar rcs uneven.a {a.o} {b.o}",
    "sm80.cubin": "nvcc -cubin -arch=sm_80 n.cu",
    "sm90a.cubin": "nvcc -cubin -arch=sm_90a n.cu",
    "kernel.ptx": "nvcc -ptx -arch=sm_90 n.cu",
    "cuda.fatbin": f"nvcc -fatbin {_FATBIN} n.cu",
    "packed.fatbin": "nvcc -fatbin -Xfatbin -compress-all -gencode arch=compute_90a,code=[sm_90a,compute_90a] "
    "-gencode arch=compute_100f,code=sm_100f -gencode arch=compute_120,code=lto_120 n.cu",
    "cuda.so": f"nvcc -shared -Xcompiler -fPIC {_FATBIN} n.cu",
    "kernel.spv": "clang-22 --target=spirv64 -O0 -c k.cl",
    "as-data.so": "cc -shared data.s -DUSES={two.hsaco},{cuda.fatbin},{kernel.spv},{sm80.cubin},{object.hsaco}",
    "plain.so": "cc -shared -x c /dev/null",
}


class Samples:
    """Builds each on first use, once for all of the session's workers."""

    def __init__(self, tmp_path_factory):
        self.folder = built_once(tmp_path_factory, "samples", self._write_sources)
        self._lock = FileLock(self.folder / "lock")

    @staticmethod
    def _write_sources(folder):
        (folder / "a.cu").write_text(_BARE_KERNEL.replace("NAME", "a"))
        (folder / "b.cu").write_text(_BARE_KERNEL.replace("NAME", "b"))
        (folder / "n.cu").write_text('extern "C" __global__ void n(float* x) { *x += 1; }\n')
        (folder / "k.cl").write_text(_CALLS)
        # As AOTInductor embeds kernels, among the bare magic numbers that a loader would hold.
        kernels = ["two.hsaco", "cuda.fatbin", "kernel.spv", "sm80.cubin", "object.hsaco"]
        decoys = '.ascii "__CLANG_OFFLOAD_BUNDLE__ CCOB \\177ELF"\n.long 0xba55ed50, 0x07230203\n'
        lines = [f'{decoys}.balign 16\n.incbin "{name}"\n' for name in kernels]
        (folder / "data.s").write_text(f'.section .rodata\n{"".join(lines)}.section .note.GNU-stack,"",@progbits\n')

    def __getitem__(self, name):
        path = self.folder / name
        with self._lock:
            if not path.exists():
                self._build(name)
        return path

    def _build(self, name):
        if name == "model.pt2":
            zip_up(self.folder / name, {"data/aotinductor/model/kernel.hsaco": self["two.hsaco"].read_bytes()})
            return
        recipe = RECIPES[name]
        for other in RECIPES:
            if f"{{{other}}}" in recipe:
                recipe = recipe.replace(f"{{{other}}}", self[other].name)
        words = recipe.split()
        program = 2 if words[0] == "env" else 0
        whole = {"clang++-22": hip_clang, "hipcc": hipcc, "nvcc": nvcc}.get(words[program])
        words[program] = whole() if whole else tool(words[program])
        output = [] if name.endswith((".a", ".dll")) else ["-o", name]
        done = subprocess.run([*words, *output], cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def zip_up(path: Path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as package:
        for name, data in {"archive_format": b"pt2", "data/weights/0": bytes(range(256)), **members}.items():
            package.writestr(f"model/{name}", data)
    return path
