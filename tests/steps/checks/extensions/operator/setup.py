from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

setup(
    name="operator_only",
    ext_modules=[CppExtension("operator_only", ["operator.cpp"], extra_compile_args=["-O0", "-g0"])],
    cmdclass={"build_ext": BuildExtension},
)
