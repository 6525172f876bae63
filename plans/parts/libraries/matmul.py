import os
from unittest import SkipTest

import torch


def choose_blas(blas, backend, library):
    """Send products to the `standard` or the `lt` library.

    On Windows, also set TORCH_BLAS_PREFER_CUBLASLT to 0 or 1 before Python starts.
    """
    if backend not in ("rocm", "cuda"):
        return
    os.environ["DISABLE_ADDMM_CUDA_LT"] = "0" if blas == "lt" else "1"  # or a bias alone chooses the library
    os.environ["ROCBLAS_USE_HIPBLASLT"] = "0"  # or rocBLAS itself hands products to hipBLASLt on gfx12
    os.environ["ROCBLAS_INTERNAL_FP16_ALT_IMPL"] = "0"  # or gfx90a rounds gradients as bfloat16
    wanted = torch._C._BlasBackend.Cublaslt if blas == "lt" else torch._C._BlasBackend.Cublas
    if torch.backends.cuda.preferred_blas_library(wanted) != wanted:
        raise SkipTest(f"this torch cannot use {library} here")
