"""A stand-in for torch's XPU build, and what lets Intel's real compiler and CPU runtime serve it. See xpu/."""

import os
import subprocess
from pathlib import Path

from tests.standins import rocm_index
from tests.support import need, tools_dir

SOURCES = Path(__file__).with_name("xpu")


def pytorch_index(folder):
    """download.pytorch.org/whl/xpu."""
    index, version = rocm_index.Index(folder / "xpu"), "2.13.0+xpu"
    files = {
        **rocm_index.torch_files({"version": version, "rocm": "", "archs": []}),
        "torch/__init__.py": (SOURCES / "torch_init.py").read_text(),
        "torch/posing.py": (rocm_index.SOURCES / "torch_init.py").read_text(),
    }
    index.wheel("torch", version, files)
    return index


def with_oneapi(env, folder):
    """Give the environment with icpx in it, and the libraries and the header that torch's CPU build lacks."""
    oneapi = tools_dir() / "dpcpp"
    need((oneapi / "bin" / "icpx").exists(), "Intel's compiler, from .ci/install/sycl.sh")
    torch = rocm_index.real_site() / "torch"
    (folder / "c10/xpu/impl").mkdir(parents=True)
    (folder / "c10/xpu/impl/xpu_cmake_macros.h").write_text("")
    (folder / "libtorch_xpu.so").write_text("!<arch>\n")
    library = folder / "libc10_xpu.so"
    includes = [f"-I{path}" for path in (folder, torch / "include", oneapi / "include")]
    links = [f"-L{torch / 'lib'}", f"-L{oneapi / 'lib'}", "-lc10", "-lsycl", f"-Wl,-soname,{library.name}"]
    command = ["c++", "-std=c++20", "-w", "-shared", "-fPIC", *includes, SOURCES / "c10_xpu.cpp", *links, "-o", library]
    subprocess.run(command, env=env, check=True)
    (folder / "icpx").symlink_to(oneapi / "bin" / "icpx")  # alone, since conda's sycl-ls would find no GPU
    return {
        **env,
        "PATH": os.pathsep.join([env["PATH"], str(folder)]),
        "CPATH": str(folder),
        "LIBRARY_PATH": str(folder),
        "LD_LIBRARY_PATH": os.pathsep.join([str(folder), str(oneapi / "lib")]),
        "OCL_ICD_VENDORS": str(oneapi / "etc/OpenCL/vendors"),
        "STANDIN_C10_XPU": str(library),
    }
