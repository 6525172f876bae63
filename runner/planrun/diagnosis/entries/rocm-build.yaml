# Compiling for AMD GPUs: hipcc, clang, hipRTC and MIOpen's run-time builds.

- id: rocm-home-unset
  match: "OSError: ROCM_HOME environment variable is not set"
  cause: torch found no ROCm SDK to compile with.
  remedy: Put a `rocm_sdk` step before this one, or set ROCM_HOME to the folder of a system installation.
  source: https://github.com/pytorch/pytorch/issues/95633
  reconstructed: true
  sample: |
    OSError: ROCM_HOME environment variable is not set. Please set it to your ROCm install root.

- id: rocm-headers-missing
  backend: rocm
  match:
    - fatal error*hip/hip_
    - fatal error*hip/amd_detail/
    - fatal error*hsa/hsa
    - fatal error*thrust/*.h
    - fatal error*hipblas*.h
    - fatal error*hipsparse*.h
    - fatal error*hipsolver*.h
    - fatal error*hipcub/
    - fatal error*hiprand*.h
    - fatal error*hipfft*.h
    - fatal error*rocblas*.h
    - fatal error*rocprim/
    - fatal error*rocrand*.h
    - fatal error*rocwmma/
    - fatal error*rocm-core/
    - fatal error*rccl.h
    - fatal error*miopen/miopen.h
    - /usr/include/thrust/*fatal error*cuda_runtime
    - "hip/hip_*.h: No such file or directory"
    - "'hip/hip_*.h' file not found"
  cause: The build does not see ROCm's headers. The runtime alone is installed, or the SDK is not on the include path.
  remedy: Install rocm[devel] and put a `rocm_sdk` step before this one, so that ROCM_HOME names the unpacked SDK. With
    a system ROCm, install rocm-hip-sdk, which has rocThrust too, and set ROCM_HOME and CPATH to its folder and its include.
  source: https://github.com/ROCm/TheRock/issues/2152
  sample: |
    fatal error: 'thrust/complex.h' file not found

- id: rocm-device-library-missing
  match: "error: cannot find ROCm device library"
  cause: clang did not find the device bitcode for this target. It is not installed, or is too old for the target, or
    ROCM_PATH names a ROCm that has it elsewhere than in amdgcn/bitcode, as AMD's wheels and Debian's packages do.
  remedy: Install this compiler's rocm-device-libs, and set HIP_DEVICE_LIB_PATH to the folder that holds its ocml.bc.
    A `rocm_sdk` step sets that for the steps after it.
  source: https://github.com/ROCm/TheRock/issues/785
  sample: |
    clang: error: cannot find ROCm device library; provide its path via '--rocm-path' or '--rocm-device-lib-path'

- id: gfx-target-unknown
  except_kind: compile
  match:
    - "error: invalid target ID 'gfx"
    - "error: unsupported HIP gpu architecture: "
    - "'gfx*' is not a recognized processor for this target"
  cause: This compiler does not know the gfx target. It is older than the GPU, or the name is misspelt.
  remedy: Check the name, and that the compiler first on PATH is the SDK's and not the distribution's. Otherwise update
    ROCm, or take the target out of PYTORCH_ROCM_ARCH.
  source: https://github.com/ROCm/MIVisionX/pull/1165
  sample: |
    clang-16: error: invalid target ID 'gfx941'; format is a processor name followed by an optional colon-delimited list of features

- id: hipcc-chose-nvcc
  match: "nvcc fatal : Unknown option '--offload-arch"
  cause: An AMD option reached nvcc. hipcc hands over to nvcc when it takes the machine for an NVIDIA one.
  remedy: Set HIP_PLATFORM=amd.
  source: https://github.com/ROCm/hipfort/pull/56
  sample: |
    nvcc fatal   : Unknown option '--offload-arch=gfx90a'

- id: hip-flags-given-to-gcc
  match: "error: unrecognized command*line option *--offload-arch="
  cause: HIP code is being compiled with GCC, which cannot build it.
  remedy: Set CXX (or CMAKE_CXX_COMPILER) to amdclang++ or hipcc, and configure in an empty build folder.
  source: https://github.com/ROCm/MIOpen/issues/1416
  sample: |
    c++: error: unrecognized command line option '--offload-arch=gfx900'; did you mean '--offload-abi=ilp32'?

- id: rocm-linker-needs-libxml2
  os: linux
  match: "lld: error while loading shared libraries: libxml2.so.2"
  cause: ROCm's linker was built against libxml2.so.2, and this system lacks it. Recent distributions ship libxml2.so.16.
  remedy: Install a package that provides libxml2.so.2, or a ROCm release made for this distribution.
  source: https://github.com/ROCm/legacy-rocm-build/issues/6194
  sample: |
    /opt/rocm/lib/llvm/bin/ld.lld: error while loading shared libraries: libxml2.so.2: cannot open shared object file: No such file or directory

- id: hiprtc-library-not-found
  os: linux
  match: "OSError: libhiprtc.so: cannot open shared object file"
  cause: torch 2.10 loads hipRTC by its unversioned name, which ROCm's core wheel does not put on the loader's path.
  remedy: Use torch 2.11 or later, or put a `rocm_sdk` step before this one, which adds the SDK's lib to LD_LIBRARY_PATH.
  source: https://github.com/ROCm/TheRock/issues/2166
  sample: |
    OSError: libhiprtc.so: cannot open shared object file: No such file or directory

- id: hiprtc-dll-misnamed
  os: windows
  match: "Could not find module 'hiprtc0*.dll'"
  cause: torch 2.10 derives the hipRTC DLL's name from one digit of HIP's minor version, so it asks for a file that
    ROCm 7.10 and later do not ship.
  remedy: Put a `hiprtc_alias` step before this one, or use torch 2.11 or later.
  source: https://github.com/ROCm/pytorch/pull/3334
  reconstructed: true
  sample: |
    FileNotFoundError: Could not find module 'hiprtc0701.dll' (or one of its dependencies).

- id: hiprtc-has-no-cxx-headers
  match:
    - "'type_traits' file not found"
    - "'utility' file not found"
    - "'cmath' file not found"
    - "'limits' file not found"
    - "'cstdint' file not found"
  with: HIPRTC_ERROR_COMPILATION
  instead_of: miopen-has-no-working-kernel
  cause: Code compiled at run time includes a standard C++ header, and hipRTC finds none on this machine.
  remedy: Keep your own JIT kernels free of includes. If the kernel is MIOpen's, install libstdc++-N-dev (on Windows,
    Visual Studio's C++ tools; a step of your own also needs a `vcvars` step) or newer ROCm wheels.
  source: https://github.com/ROCm/legacy-rocm-build/issues/5941
  reconstructed: true
  sample: |
    MIOpen(HIP): Error [BuildHip] HIPRTC status = HIPRTC_ERROR_COMPILATION (6)
    fatal error: 'type_traits' file not found

- id: miopen-needs-rocrand-headers
  match: ["fatal error: 'rocrand/rocrand_xorwow.h' file not found", "fatal error: 'hiprand/hiprand_xorwow.h' file not found"]
  instead_of: miopen-has-no-working-kernel
  cause: MIOpen compiles its dropout kernels at run time, and they include rocRAND's headers, which are not installed.
  remedy: Install rocRAND with its headers (rocm[devel], or the system's rocrand package), or newer ROCm wheels. For
    inference, set the LSTM's dropout to 0.
  source: https://github.com/pytorch/pytorch/issues/160141
  sample: |
    /tmp/comgr-9b418c/include/miopen_rocrand.hpp:45:10: fatal error: 'rocrand/rocrand_xorwow.h' file not found

- id: msvc-too-new-for-hip
  os: windows
  match: "error: __device__ function 'is*' cannot overload __host__ __device__ function"
  cause: The <cmath> of MSVC 14.51 (Visual Studio 2026) declares functions that this HIP's headers declare too.
  remedy: Give the `vcvars` step the `toolset` 14.44, or update ROCm to a release whose clang knows the newer headers.
  source: https://github.com/ROCm/llvm-project/issues/2669
  sample: |
    error: __device__ function 'isgreater' cannot overload __host__ __device__ function 'isgreater'

- id: stale-hip-path
  os: windows
  backend: rocm
  match: "'C:\\Program' is not recognized as an internal or external command"
  cause: A path under Program Files was run without quotes. hipcc does that when HIP_PATH names a system HIP SDK.
  remedy: Unset HIP_PATH, or put a `rocm_sdk` step before this one, which points it at the wheels' SDK.
  source: https://github.com/ROCm/TheRock/issues/1200
  sample: |
    'C:\Program' is not recognized as an internal or external command,

- id: space-in-environment-path
  os: windows
  backend: rocm
  match: ["Unknown command line argument '*\\", "Unknown command line argument '*/"]
  cause: A ROCm tool was given half of a path. Its launcher splits the environment's path at a space.
  remedy: Use an environment whose path has no spaces, or update the ROCm wheels.
  source: https://github.com/ROCm/TheRock/issues/7075
  reconstructed: true
  sample: |
    offload-arch.exe: Unknown command line argument 'Smith\venv\Lib\site-packages\_rocm_sdk_core\lib\llvm\bin\offload-arch.exe'.

- id: c10-constructor-not-exported
  os: windows
  match: ["error LNK2001: *c10::ValueError::ValueError", "error LNK2019: *c10::ValueError::ValueError"]
  cause: This torch was built with clang-cl, which leaves inherited constructors out of its DLLs, and MSVC's code calls one.
  remedy: Build the extension with CC=clang-cl and CXX=clang-cl, or update torch.
  source: https://github.com/ROCm/TheRock/issues/2733
  reconstructed: true
  sample: |
    ext.obj : error LNK2001: unresolved external symbol "__declspec(dllimport) public: __cdecl c10::ValueError::ValueError(struct c10::SourceLocation,class std::basic_string<char>)"

- id: rocm-not-where-expected
  match:
    - "ninja: error: '/opt/rocm*missing and no known rule"
    - No rule to make target '/opt/rocm
    - "/opt/rocm*/bin/*: not found"
    - "hipcc: not found"
    - "hipcc: command not found"
    - "error: cannot find HIP runtime"
    - cannot find -lamdhip64
    - unable to find library -lamdhip64
    - Failed to find ROCm root directory
    - Could not find a package configuration file provided by "hip
    - Could not find a package configuration file provided by "HIP
    - Could not find a package configuration file provided by "roc
    - "Exception: ROCm linker /opt/rocm*not found"
    - "rror: [Errno 2] No such file or directory: '/opt/rocm"
    - "rror: [Errno 2] No such file or directory: *hipcc'"
    - "rror: [Errno 2] No such file or directory: *hipconfig'"
    - "rror: [Errno 2] No such file or directory: *rocminfo'"
    - "sh: */opt/rocm*/bin/*: No such file or directory"
    - "make*: /opt/rocm*/bin/*: No such file or directory"
    - Could NOT find HIP
    - The ROCm root directory:*does not contain
    - No CMAKE_HIP_COMPILER could be found
    - Could not find a package configuration file provided by "miopen
    - Could not find a package configuration file provided by "rccl
    - Could not find a package configuration file provided by "amd_comgr
    - Could not find a package configuration file provided by "hsa-runtime
  cause: The build looks for a part of ROCm in a folder that does not have it. ROCm is elsewhere, as in /opt/rocm-VERSION
    or in a wheel, or its SDK is not installed.
  remedy: Install the SDK (rocm[devel] with a `rocm_sdk` step, or rocm-hip-sdk). Set ROCM_PATH and CMAKE_PREFIX_PATH to
    it and put its bin on PATH. If the build insists on /opt/rocm, make that a link to it.
  source: https://github.com/vllm-project/vllm/issues/8042
  sample: |
    ninja: error: '/opt/rocm/lib/libamdhip64.so', needed by '_core_C.abi3.so', missing and no known rule to make it

- id: cuda-source-not-ported
  backend: rocm
  match:
    - "fatal error: cuda.h:"
    - fatal error*'cuda.h'
    - fatal error*cuda_runtime*.h
    - fatal error*cuda_fp16.h
    - fatal error*cuda_bf16.h
    - fatal error*cublas*.h
    - fatal error*cusparse.h
    - "error: invalid input constraint '*' in asm"
    - "error: invalid output constraint '=*' in asm"
    - "fatal error: mma.h:"
    - fatal error*'mma.h'
    - fatal error*cuda_fp8.h
    - fatal error*cuda_pipeline
    - fatal error*cuda_profiler_api.h
    - fatal error*'cuda/
    - fatal error*cooperative_groups/
    - fatal error*'cooperative_groups.h'
    - fatal error*device_launch_parameters.h
    - fatal error*curand*.h
    - fatal error*cub/*.cuh
    - "error: unknown type name '__nv_"
    - "error: unknown type name 'nv_bfloat16"
  cause: CUDA source reached the compiler without being translated to HIP, or holds PTX assembly, which cannot be.
  remedy: Use the project's ROCm build option or fork, or leave that part out. In your own code, build with CUDAExtension,
    which hipifies its files, and put the rest under `#ifndef USE_ROCM`. torch's own source needs build_amd.py first.
  source: https://github.com/pytorch/pytorch/issues/9219
  sample: |
    THCGeneral.h:13:10: fatal error: 'cuda_runtime.h' file not found

- id: warp-mask-too-narrow
  match:
    - error*The mask must be a 64-bit
    - "static assertion failed due to requirement 'sizeof(unsigned int) == 8': The mask"
  cause: HIP's __shfl_sync and its kin take a 64-bit mask on every GPU, and this code passes CUDA's 32-bit one.
  remedy: Update the package, or write the mask as 0xffffffffffffffffULL for HIP.
  source: https://github.com/ROCm/hip/issues/3667
  sample: |
    amd_warp_sync_functions.h:276:52: error: static assertion failed due to requirement 'sizeof(unsigned int) == 8': The mask must be a 64-bit integer.

- id: hip-platform-undefined
  match: "error*Must define exactly one of __HIP_PLATFORM_"
  cause: HIP's headers were read without the macro that names the vendor. hipcc defines it and other compilers do not,
    and ROCm 6 dropped its old name, __HIP_PLATFORM_HCC__.
  remedy: Add -D__HIP_PLATFORM_AMD__ to the flags, or link the CMake target hip::host. If the header is in /usr/include,
    remove the distribution's older HIP.
  source: https://github.com/ROCm/hipBLASLt/issues/1697
  sample: |
    /usr/include/hip/hip_bfloat16.h:37:2: error: ("Must define exactly one of __HIP_PLATFORM_AMD__ or __HIP_PLATFORM_NVIDIA__");

- id: source-for-another-rocm
  backend: rocm
  match:
    - "error: unknown type name 'hipblas"
    - "error: unknown type name '__hip_"
    - "error: use of undeclared identifier 'HIPBLAS"
    - "error: use of undeclared identifier '__AMDGCN_WAVEFRONT_SIZE"
    - "error: no member named '*' in 'hipDeviceProp_t"
    - "error: no member named '*' in 'hipPointerAttribute_t"
    - "error: *hipblas*_t*has not been declared"
    - "error: *HIPBLAS*was not declared in this scope"
    - "error: use of undeclared identifier 'hipblas"
    - "error: use of undeclared identifier 'HIP_R_"
    - "note: non-constexpr function 'operator int' cannot be used in a constant expression"
    - "error: use of undeclared identifier 'CUBLAS_COMPUTE_"
  unless: Must define exactly one of __HIP_PLATFORM_
  cause: The source uses a name that this ROCm does not have, or warpSize as a constant. ROCm 6 and 7 each removed
    some names and added others.
  remedy: Use a release of the package that supports your ROCm version, or the ROCm version that it was written for.
  source: https://github.com/YellowRoseCx/koboldcpp-rocm/issues/136
  sample: |
    ggml_v3-cuda.cu:9251:5: error: unknown type name 'hipblasDatatype_t'; did you mean 'hipblasDiagType_t'?

- id: instruction-not-on-this-gfx
  backend: rocm
  match:
    - "error: invalid operand for instruction"
    - "error: instruction not supported on this GPU"
    - "error: '__builtin_amdgcn_*' needs target feature"
    - "LLVM ERROR: Cannot select: intrinsic %llvm.amdgcn."
    - "error in backend: Cannot select: intrinsic %llvm.amdgcn."
    - "error: use of undeclared identifier 'CK_*BUFFER_RESOURCE_3RD_DWORD"
    - "ck_tile/*error: static assertion failed*not implemented"
  unless: [miopenStatus, HIPRTC_ERROR_COMPILATION, Code object build failed]  # MIOpen's own kernels
  cause: The source uses instructions of another family of AMD GPUs, mostly Instinct's in a build for a Radeon.
  remedy: Build only for targets that the package supports (PYTORCH_ROCM_ARCH, GPU_ARCHS). For flash-attention on a
    Radeon, use FLASH_ATTENTION_TRITON_AMD_ENABLE=TRUE or torch's own attention. On RDNA 2, use float16 for bfloat16.
  source: https://github.com/ROCm/flash-attention/issues/88
  sample: |
    ck_tile/core/numeric/bfloat16.hpp:170:21: error: invalid operand for instruction

- id: package-refuses-this-gfx
  match:
    - "Unknown GPU architecture: gfx"
    - "Error: *requires gfx*got gfx"
    - "Error: *nsupported* arch*gfx"
    - "Error: Invalid* arch*gfx"
    - "Error: One of GPU archs of *is invalid or not supported"
    - gfx* is invalid or not supported by Flash-Attention
    - "Error: FlashAttention *only supports *MI"
  cause: The package has a list of gfx targets, and this one is not on it. flash-attention's CK backend and AITER are
    made for Instinct GPUs.
  remedy: Update the package, or do without it. Use torch's own attention or FLASH_ATTENTION_TRITON_AMD_ENABLE=TRUE, and
    VLLM_ROCM_USE_AITER=0 for vLLM. If the target is an integrated GPU's, name only the other in GPU_ARCHS.
  source: https://github.com/ROCm/flash-attention/issues/37
  sample: |
    AssertionError: One of GPU archs of ['gfx908'] is invalid or not supported by Flash-Attention

- id: nvcc-flags-given-to-hipcc
  backend: rocm
  match:
    - "error: unknown argument: '--use_fast_math"
    - "error: unknown argument: '-use_fast_math"
    - "error: unknown argument: '--expt-"
    - "error: unknown argument: '-gencode"
    - "error: unknown argument: '--generate-"
    - "error: unknown argument: '--ptxas-options"
    - "error: unknown argument: '-Xptxas"
    - "error: unknown argument: '-Xcompiler"
    - "error: unknown argument: '--threads"
    - "error: unknown argument: '-ccbin"
    - "error: unknown argument: '-allow-unsupported-compiler"
    - "error: unsupported option '--expt-"
    - "error: unsupported option '--use_fast_math"
  cause: The build passes one of nvcc's options, and torch hands those to hipcc unchanged.
  remedy: Update the package, or drop the option from its setup.py when torch.version.hip is set.
  source: https://github.com/vllm-project/vllm-gguf-plugin/pull/85
  sample: |
    clang++: error: unknown argument: '--use_fast_math'

- id: half-conversions-turned-off
  backend: rocm
  match:
    - "error: no viable conversion from*'__half'"
    - "error: no matching conversion for * to '__half'"
    - "error: no matching constructor for initialization of *__half"
  cause: torch compiles with __HIP_NO_HALF_CONVERSIONS__, and this code or header converts to or from __half implicitly.
  remedy: Update the package and ROCm, or add -U__HIP_NO_HALF_CONVERSIONS__ and -U__HIP_NO_HALF_OPERATORS__ to the flags.
    In your own code, call __float2half and __half2float.
  source: https://github.com/ROCm/composable_kernel/issues/1294
  sample: |
    ck_tile/core/numeric/half.hpp:132:12: error: no viable conversion from returned value of type '__half' to function return type 'fp16_hip_t' (aka '_Float16')

- id: distribution-hip-headers-first
  os: linux
  match:
    - "/usr/include/hip/*error: use of undeclared identifier"
    - "/usr/include/hip/amd_detail/amd_warp_functions.h:*error:"
    - "/usr/include/rocprim/*error: constexpr variable"
  instead_of: source-for-another-rocm
  cause: The compiler read the distribution's HIP headers in /usr/include, which are of an older ROCm than itself.
  remedy: Remove the distribution's libamdhip64-dev and its kin, or put your ROCm's include first with -isystem.
  source: https://github.com/ROCm/legacy-rocm-build/issues/6111
  sample: |
    /usr/include/hip/amd_detail/amd_warp_functions.h:86:33: error:
      use of undeclared identifier '__AMDGCN_WAVEFRONT_SIZE'
