from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="copies",
    packages=["copies"],
    ext_modules=[CUDAExtension("copies.native", ["copy.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
