# What can be turned off to get round a fault. None of these can hang a GPU or give wrong numbers.
#
#   backends    where it exists; left out, everywhere
#   env         variables, set before Python starts
#   code        Python, run once torch is imported
#   turns_off   what no longer runs
#   implies     where the fault is, if this helps
#   cost        what a user who keeps it pays

no-cudnn:
  backends: [rocm, cuda]
  code: torch.backends.cudnn.enabled = False
  turns_off: cuDNN or MIOpen
  implies: That library is at fault.
  cost: It is slower, and takes more memory.

no-onednn:
  backends: [cpu]
  code: torch.backends.mkldnn.enabled = False
  turns_off: oneDNN
  implies: oneDNN is at fault.
  cost: It is slower.

no-cudnn-attention:
  backends: [cuda]
  code: torch.backends.cuda.enable_cudnn_sdp(False)
  turns_off: cuDNN's attention
  implies: cuDNN's attention is at fault.
  cost: torch takes another fused kernel, which may be slower.

math-attention:
  code: |
    torch.backends.cuda.enable_flash_sdp(False)
    torch.backends.cuda.enable_mem_efficient_sdp(False)
    torch.backends.cuda.enable_cudnn_sdp(False)
    torch._C._set_sdp_use_overrideable(False)
  turns_off: every fused attention kernel
  implies: A fused attention kernel is at fault.
  cost: Its memory grows with the square of the length.

rocblas:
  backends: [rocm]
  # Without the second, rocBLAS itself hands products to hipBLASLt on gfx12. Without the third, a bias does.
  env: {TORCH_BLAS_PREFER_HIPBLASLT: "0", ROCBLAS_USE_HIPBLASLT: "0", DISABLE_ADDMM_CUDA_LT: "1"}
  code: torch.backends.cuda.preferred_blas_library("cublas")
  turns_off: hipBLASLt and Composable Kernel's products
  implies: That library is at fault on this architecture.
  cost: Products are slower.

hipblaslt:
  backends: [rocm]
  env: {TORCH_BLAS_PREFER_HIPBLASLT: "1", DISABLE_ADDMM_CUDA_LT: "0"}
  code: torch.backends.cuda.preferred_blas_library("cublaslt")
  turns_off: rocBLAS's products
  implies: rocBLAS is at fault.
  cost: Not every card has hipBLASLt.

cublas:
  backends: [cuda]
  env: {TORCH_BLAS_PREFER_CUBLASLT: "0", DISABLE_ADDMM_CUDA_LT: "1"}
  code: torch.backends.cuda.preferred_blas_library("cublas")
  turns_off: cuBLASLt
  implies: cuBLASLt is at fault.
  cost: Linear layers are slower.

cublaslt:
  backends: [cuda]
  env: {TORCH_BLAS_PREFER_CUBLASLT: "1", DISABLE_ADDMM_CUDA_LT: "0"}
  code: torch.backends.cuda.preferred_blas_library("cublaslt")
  turns_off: cuBLAS's own choice of kernel
  implies: cuBLAS is at fault.
  cost: Small products may be slower.

no-tf32:
  code: |
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
  turns_off: TF32 in products and convolutions
  implies: A TF32 kernel is at fault.
  cost: float32 is slower.

magma:
  backends: [rocm, cuda]
  code: torch.backends.cuda.preferred_linalg_library("magma")
  turns_off: cuSOLVER or rocSOLVER
  implies: That library is at fault.
  cost: Not every build has MAGMA.

deterministic:
  code: torch.use_deterministic_algorithms(True, warn_only=True)
  turns_off: kernels that add atomically
  implies: Such a kernel is at fault, or one reads memory that nothing wrote.
  cost: It is slower.

no-compile:
  env: {TORCH_COMPILE_DISABLE: "1"}
  turns_off: Dynamo and Inductor
  implies: The compiler or its toolchain is at fault.
  cost: It is slower. Triton kernels that were written by hand still run.

no-cudnn-v8:
  backends: [cuda]
  env: {TORCH_CUDNN_V8_API_DISABLED: "1"}
  turns_off: cuDNN's v8 interface
  implies: One of its engines is at fault.
  cost: Convolutions are slower.

miopen-fast-find:
  backends: [rocm]
  env: {MIOPEN_FIND_MODE: FAST}
  turns_off: MIOpen's timing of its solvers
  implies: A solver that the search tries or chooses is at fault.
  cost: It may choose slower kernels.

no-sdma:
  backends: [rocm]
  env: {HSA_ENABLE_SDMA: "0"}
  turns_off: the copy engines
  implies: Their firmware, the driver or PCIe is at fault.
  cost: Copies take compute units.
