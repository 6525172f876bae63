"""A package around a compiled module. It uses no header of torch's, so that it builds in a second or two."""

import os

import faulty
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

extension = CUDAExtension("faulty._C", ["kernel.cu"], define_macros=[(os.environ.get("FAULT", "NO_FAULT"), None)])
setup(
    name="faulty",
    version=faulty.VERSION,
    packages=["faulty"],
    ext_modules=[extension],
    cmdclass={"build_ext": BuildExtension},
)
