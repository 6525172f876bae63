"""A package around a compiled module. It uses no header of torch's, so that it builds in a second or two."""

import os

import faulty
import torch
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension

kind, source = (CUDAExtension, "kernel.cu") if torch.cuda.is_available() else (CppExtension, "on_cpu.cpp")
extension = kind("faulty._C", [source], define_macros=[(os.environ.get("FAULT", "NO_FAULT"), None)])
setup(
    name="faulty",
    version=faulty.VERSION,
    packages=["faulty"],
    ext_modules=[extension],
    cmdclass={"build_ext": BuildExtension},
)
