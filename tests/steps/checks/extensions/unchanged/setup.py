"""A folder that was written for a GPU alone, in the manner of PyTorch's tutorials."""

import os

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

nvcc = ["-O3", "--use_fast_math", "-lineinfo", "-Xcompiler", "-Wall", "-DTHREADS=64", "-U__CUDA_NO_HALF_OPERATORS__"]
extension = CUDAExtension(
    name="norms._C",
    sources=["csrc/norms.cpp", "csrc/cuda/norms.cu"],
    include_dirs=[os.path.abspath("include")],
    extra_compile_args={"cxx": ["-O0", "-DONLY_FOR_THE_HOST"], "nvcc": nvcc},
)
setup(name="norms", packages=["norms"], ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
