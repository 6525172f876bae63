"""Package indexes laid out as AMD's are, holding stand-ins for its wheels. See rocm/ for what is in them."""

import ctypes
import importlib.util
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from importlib import metadata
from pathlib import Path

from tests.standins.dll import HIPRTC_DLL
from tests.support import WINDOWS, need

SOURCES = Path(__file__).with_name("rocm")
ARCHS = ("gfx942", "gfx1100", "gfx1151")
STABLE, OLDER_NIGHTLY, NIGHTLY, NIGHTLY_WITHOUT_TORCH = (
    "7.13.0",
    "7.14.0a20261222",
    "7.14.0a20261223",
    "7.14.0a20261224",
)
UNDER_WINE = WINDOWS and hasattr(ctypes.CDLL("ntdll"), "wine_get_version")
REAL_TORCH = {"STANDIN_SMALL_TORCH": ""}  # for the `torch` step too; see rocm/torch_init.py
SHIPPED_HIPRTC = "hiprtc07013.dll"


class Index:
    def __init__(self, folder):
        self.folder = folder
        self.url = folder.as_uri() + "/"

    def wheel(self, name, version, files=None, requires=(), extras=(), tag="py3-none-any"):
        stem = f"{name.replace('-', '_')}-{version}"
        headers = [("Metadata-Version", "2.1"), ("Name", name), ("Version", version)]
        headers += [("Requires-Dist", line) for line in requires]
        for extra, lines in dict(extras).items():
            headers += [("Provides-Extra", extra), *(("Requires-Dist", f'{n}; extra == "{extra}"') for n in lines)]
        files = {
            **(files or {}),
            f"{stem}.dist-info/METADATA": "".join(f"{key}: {value}\n" for key, value in headers),
            f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        }
        record = f"{stem}.dist-info/RECORD"
        files[record] = "".join(f'"{path}",,\n' for path in (*files, record))
        contents = io.BytesIO()
        with zipfile.ZipFile(contents, "w") as archive:
            for path, data in files.items():
                member = zipfile.ZipInfo(path)
                member.external_attr = 0o100755 << 16
                archive.writestr(member, data)
        self._publish(name, f"{stem}-{tag}.whl", contents.getvalue())

    def sdist(self, name, version, files, requires, extras):
        settings = {"name": name, "version": version, "install_requires": requires, "extras_require": extras}
        files = {
            **files,
            "pyproject.toml": '[build-system]\nrequires = ["setuptools>=70.2"]\n',
            "setup.py": f"from setuptools import setup\nsetup(**{settings!r})\n",
        }
        self._publish(name, f"{name}-{version}.tar.gz", _tar(f"{name}-{version}", files, "w:gz"))

    def real_setuptools(self):
        """The wheel points to the copy that runs the tests, which is compiled already."""
        package, links = metadata.distribution("setuptools"), self.folder / ".setuptools"
        links.mkdir(parents=True, exist_ok=True)
        for name in ("setuptools", "_distutils_hack"):
            (links / name).symlink_to(package.locate_file(name))
        files = {
            "setuptools.pth": f"{links}\n",
            f"setuptools-{package.version}.dist-info/entry_points.txt": package.read_text("entry_points.txt"),
        }
        self.wheel("setuptools", package.version, files)

    def _publish(self, name, file_name, data):
        page = self.folder / name
        page.mkdir(parents=True, exist_ok=True)
        (page / file_name).write_bytes(data)
        links = [f'<a href="{path.name}">{path.name}</a>' for path in page.iterdir() if path.suffix != ".html"]
        (page / "index.html").write_text("\n".join(["<!DOCTYPE html>", *links]))


class Link(str):
    """In place of a file's contents: where a symbolic link leads."""


def _tar(top, files, mode="w"):
    contents = io.BytesIO()
    with tarfile.open(fileobj=contents, mode=mode) as archive:
        for path, data in files.items():
            member = tarfile.TarInfo(f"{top}/{path}")
            if isinstance(data, Link):
                member.type, member.linkname, data = tarfile.SYMTYPE, str(data), b""
            data = data.encode() if isinstance(data, str) else data
            member.size, member.mode = len(data), 0o755
            archive.addfile(member, io.BytesIO(data))
    return contents.getvalue()


def real_site():
    return Path(need(importlib.util.find_spec("torch"), "torch").origin).parents[1]


def _runtime_dll(scratch):
    dll = scratch / "runtime.dll"
    compiler = [sys.executable, Path(__file__).with_name("msvc_on_mingw.py")]
    words = ["/LD", "/std:c++17", SOURCES / "runtime.cpp", f"/Fe{dll}"]
    subprocess.run([*compiler, *words], env={**os.environ, "INCLUDE": str(SOURCES)}, check=True)
    return dll.read_bytes()


def sdk_files(scratch):
    """The development tree, which is also what a system ROCm looks like."""
    files = {"__init__.py": "", "include/hip/hip_runtime.h": (SOURCES / "hip_runtime.h").read_text()}
    if WINDOWS:
        files["bin/hipcc.bat"] = (
            "@echo HIP version: 7.13.26162-1140233ffe\r\n"
            '@if exist "%HIP_PATH%\\lib\\llvm\\bin\\clang.exe" echo AMD clang version 23.0.0git\r\n'
        )
        files["bin/hipInfo.bat"] = '@type "%STANDIN_MACHINE%\\hipinfo.txt"\r\n'
        files.update(
            {f"bin/{SHIPPED_HIPRTC}": HIPRTC_DLL, "bin/hiprtc-builtins07013.dll": "", "lib/llvm/bin/clang.exe": ""}
        )
        files["lib/llvm/bin/clang-cl.exe"] = ""
        if UNDER_WINE:
            files.update(dict.fromkeys([f"bin/{SHIPPED_HIPRTC}", "bin/amdhip64_7.dll"], _runtime_dll(scratch)))
    else:
        files["bin/hipcc"] = (SOURCES / "hipcc.sh").read_text()
        files["bin/rocminfo"] = (
            '#!/bin/sh\nif [ -e "$STANDIN_MACHINE/dev/dxg" ] && [ -z "$HSA_ENABLE_DXG_DETECTION" ]; then\n'
            "echo 'WSL environment detected.'; echo 'hsa_init Failed, possibly no supported GPU devices'; exit 1; fi\n"
            'cat "$STANDIN_MACHINE/rocminfo.txt"\n'
        )
        runtime = scratch / "runtime.so"
        subprocess.run(["c++", "-std=c++17", "-shared", "-fPIC", SOURCES / "runtime.cpp", "-o", runtime], check=True)
        # The last two are torch's, which the CPU build lacks.
        libraries = ("hiprtc", "amdhip64", "c10_hip", "torch_hip")
        files.update({f"lib/lib{name}.so": runtime.read_bytes() for name in libraries}, **{"lib/llvm/bin/clang": ""})
    headers = ("c10/hip/HIPException.h", "hipblas/hipblas.h", "hipccl/thrust/complex.h")
    empty = ("lib/llvm/amdgcn/bitcode/ocml.bc", *(f"include/{name}" for name in headers), "share/doc/README")
    files["include/c10/hip/HIPStream.h"] = "#include <hip/hip_runtime.h>\n"
    return {**files, **dict.fromkeys(empty, "")}


def blas_kernel(arch):
    """The path in the tree of one of hipBLASLt's files."""
    name = "TensileLibrary_B8B8_B8B8_HA_Bias_SAB_SCD_SAV_UA_Type_B8B8_HPA_Contraction_l_Ailk_Bjlk_Cijk_Dijk"
    return f"bin/hipblaslt/library/{arch}/{name}_{arch}.dat.zlib"


def _device_files(arch):
    path = blas_kernel(arch)
    link = {"relpath": path, "target": "../" * (path.count("/") + 1) + f"_rocm_sdk_libraries/{path}"}
    manifest = json.dumps({"links": [link]})
    return {f"_rocm_sdk_libraries/{path}": arch, f"_rocm_sdk_libraries/.devel_links/{arch}.json": manifest}


# The first link leads nowhere, which is where an account that may not make one stops.
_END_OF_ARCHIVE = {
    "lib/llvm/lib/cmake/absent.cmake": Link("../../../../../_rocm_sdk_core/absent.cmake"),
    "lib/llvm/lib/cmake/llvm/LLVMConfig.cmake": "set(LLVM_VERSION_MAJOR 23)",
    "share/version": Link("hip/version"),
    "share/hip/version": Link("../../../_rocm_sdk_core/share/hip/version"),
    "share/llvm-cmake": Link("../lib/llvm/lib/cmake/llvm"),
}


def add_rocm(index, version, sdk, *, family="", as_wheel=True):
    """With a `family`, the libraries hold the code. As in AMD's, `rocm` then names a device wheel that is nowhere."""
    libraries = f"libraries-{family}".rstrip("-").lower()
    devices = {f"device-{arch}": [f"rocm-sdk-device-{arch}=={version}"] for arch in ([family] if family else ARCHS)}
    extras = {"libraries": [f"rocm-sdk-{libraries}=={version}"], "devel": [f"rocm-sdk-devel=={version}"]}
    extras |= _with_all(devices)
    # Finding no library sends torch to its older lookup by name, which is the harder case.
    files = {
        "rocm_sdk/__init__.py": "def find_libraries(*names):\n    return []\n",
        "rocm_sdk/__main__.py": (SOURCES / "sdk_main.py").read_text(),
    }
    # AMD's is an sdist, but building one takes half a second, and under Wine far longer.
    (index.wheel if as_wheel else index.sdist)("rocm", version, files, [f"rocm-sdk-core=={version}"], extras)
    index.wheel("rocm-sdk-core", version, {"_rocm_sdk_core/share/hip/version": version})
    index.wheel(f"rocm-sdk-{libraries}", version)
    for arch in () if family else ARCHS:
        index.wheel(f"rocm-sdk-device-{arch}", version, _device_files(arch))
    archive = _tar("_rocm_sdk_devel", {**sdk, **_END_OF_ARCHIVE})
    index.wheel("rocm-sdk-devel", version, {"rocm_sdk_devel/__init__.py": "", "rocm_sdk_devel/_devel.tar": archive})


def torch_files(build):
    return {
        "torch/__init__.py": (SOURCES / "torch_init.py").read_text(),
        "torch/build.json": json.dumps({**build, "real_site": str(real_site())}),
        "torch/cpu_as_gpu.h": "#include <ATen/core/Tensor.h>\n#define is_cuda is_cpu\n#define is_xpu is_cpu\n",
    }


def add_torch(index, release, rocm, *, family=(), tag="py3-none-any", archs=ARCHS, prelude=""):
    """With a `family`, the wheel holds the code for those targets itself. With no `rocm`, it is a CPU build.

    `archs` are those that have a device package. `prelude` is code that runs first on import, to stage a fault.
    """
    version = f"{release}+rocm{rocm}" if rocm else release
    devices = {f"device-{arch}": [f"amd-torch-device-{arch}=={version}"] for arch in archs if rocm and not family}
    files = torch_files({"version": version, "rocm": rocm, "archs": list(family)})
    files["torch/__init__.py"] = prelude + files["torch/__init__.py"]
    index.wheel("torch", version, files, [f"rocm[libraries]=={rocm}"] if rocm else [], _with_all(devices), tag)
    for extra in devices:
        index.wheel(f"amd-torch-{extra}", version)


def _with_all(devices):
    return {**devices, "device-all": [line for lines in devices.values() for line in lines]} if devices else {}


def multi_arch_index(folder, sdk):
    index = Index(folder)
    if not WINDOWS:
        index.real_setuptools()
    for rocm, torch in ((STABLE, "2.13.0"), (OLDER_NIGHTLY, "2.14.0a0"), (NIGHTLY, "2.14.0a0")):
        add_rocm(index, rocm, sdk, as_wheel=WINDOWS)
        add_torch(index, torch, rocm)
    add_rocm(index, NIGHTLY_WITHOUT_TORCH, sdk, as_wheel=WINDOWS)
    return index


def pypi(folder):
    """What pip is configured with: the build tools, the placeholder `rocm`, and a torch that outranks AMD's."""
    index = Index(folder)
    index.wheel("setuptools", "80.0") if WINDOWS else index.real_setuptools()
    ninja = shutil.which("ninja", path=os.pathsep.join([str(real_site().parents[2] / "bin"), os.environ["PATH"]]))
    index.wheel("ninja", "1.13", {"ninja-1.13.data/scripts/ninja": Path(ninja).read_bytes()} if ninja else {})
    index.wheel("numpy", "2.0")
    index.wheel("rocm", "0.1.0")
    add_torch(index, "2.99.0", "")
    return index
