# yaml-language-server: $schema=../schemas/plan.schema.json
name: multiarch
description: Build device code for many GPUs, and open each binary to see that none was left out
tags: [linux-gpu]
os: linux

vars:                 # change one here, or with --var NAME=VALUE; parts/setup.yaml has more
  channel: nightly    # of AMD's index: nightly, rc or stable
  torch: ""           # a version, or latest; by default that in parts/torch.yaml, and on ROCm the channel's newest
  installer: auto     # uv or pip

  optional: true      # false makes a missing hipcc, clang, hipRTC or nvcc red instead of skipped
  cdna_archs: gfx908 gfx90a                       # every ROCm since 5.0 builds these
  amd_archs: gfx908 gfx90a gfx942 gfx1100 gfx1151 gfx1201
  nvidia_archs: sm_80 sm_90 compute_90
  triton_archs:       # AMD's build of Triton is not relied on for NVIDIA's
    cases:
      - {when: {backend: rocm}, value: gfx90a gfx942 gfx1100 gfx1201}
      - {value: gfx90a gfx942 gfx1201 sm_80 sm_90}
  # torch recompiles the kernel that it lowered for the card, so only its close relatives can work.
  aoti_archs:
    cases:
      - {when: {backend: rocm, gpu.arch: "gfx9*"}, value: gfx90a gfx942}
      - {when: {backend: rocm, gpu.arch: ["gfx10*", "gfx11*"]}, value: gfx1100 gfx1201}
      - {when: {backend: rocm, gpu.arch: "gfx120*"}, value: gfx1200 gfx1201}
      - {value: ""}

choices:
  installer: [auto, uv, pip, ""]

setup:
  - {id: sanity, include: parts/setup.yaml, vars: inherit}

  - id: cmake
    pip: {packages: [cmake>=3.27], installer: "${{ vars.installer }}"}

checks:
  # On a GPU, its own vendor's compiler is not optional.
  - id: compile-for-this-gpu
    tags: [compile]
    when: {backend: [rocm, cuda], gpu.arch: {set: true}}    # WSL may not tell the architecture
    compile:
      file: ../assets/Multi_Arch/saxpy.cu
      archs: ${{ gpu.arch }}

  - id: compile-hipcc
    tags: [compile]
    matrix: {output: [device, object, shared]}
    compile:
      file: ../assets/Multi_Arch/saxpy.cu
      compiler: hipcc
      archs: ${{ vars.cdna_archs }}
      output: ${{ matrix.output }}
      optional: ${{ vars.optional }}

  - id: compile-amdclang
    tags: [compile]
    compile:
      file: ../assets/Multi_Arch/saxpy.cu
      compiler: amdclang++
      version: ">=19"       # ROCm 6.4, which knows gfx1201
      archs: ${{ vars.amd_archs }}
      output: shared
      optional: true

  # A distribution's clang needs no ROCm if the kernel does without HIP's headers and libraries.
  - id: compile-clang
    tags: [compile]
    matrix: {bundle: [no-offload-compress, offload-compress]}
    compile:
      file: ../assets/Multi_Arch/saxpy.cu
      compiler: clang
      version: ">=19"
      archs: ${{ vars.amd_archs }}
      flags: [-O3, -nogpuinc, -nogpulib, "--${{ matrix.bundle }}"]
      defines: WITHOUT_HIP_HEADERS
      optional: ${{ vars.optional }}

  - id: compile-hiprtc
    tags: [compile]
    compile:
      file: ../assets/Multi_Arch/saxpy.cu
      compiler: hiprtc
      version: ">=6.3"
      archs: ${{ vars.amd_archs }}
      optional: ${{ vars.optional }}

  - id: compile-nvcc
    tags: [compile]
    matrix: {output: [device, object, shared]}
    compile:
      file: ../assets/Multi_Arch/saxpy.cu
      compiler: nvcc
      version: ">=11.8"
      archs: ${{ vars.nvidia_archs }}
      output: ${{ matrix.output }}
      optional: ${{ vars.optional }}

  - id: compile-spirv
    tags: [compile]
    compile:
      file: ../assets/Multi_Arch/saxpy.cl
      compiler: clang
      version: ">=20"       # earlier ones call a translator that is seldom installed
      archs: spirv
      optional: ${{ vars.optional }}

  - id: compile-sycl
    tags: [compile]
    compile:
      file: ../assets/Multi_Arch/saxpy.cpp
      compiler: icpx
      version: ">=2025"
      archs: spirv
      optional: true

  # torch's CPU build comes without Triton, and Intel's Triton is for Intel's GPUs.
  - id: compile-triton
    tags: [compile]
    unless: {backend: xpu}
    compile:
      file: ../assets/Multi_Arch/saxpy.py
      name: saxpy
      signature: {a: fp32, x: "*fp32", y: "*fp32", n: i32}
      constexprs: {BLOCK: 1024}
      archs: ${{ vars.triton_archs }}
      optional: true

  - id: hipify-types
    tags: [hipify]
    matrix: {translator: [file, wrapper]}
    hipify:
      translator: ${{ matrix.translator }}
      code: |
        // The driver's types
        CUresult status; CUfunction kernel; CUdeviceptr pointer;
      contains: hipError_t status; hipFunction_t kernel; hipDeviceptr_t pointer;

  - id: hipify-kernel-driver
    tags: [hipify]
    hipify:
      kernel_driver: true
      contains: [hipError_t, hipFunction_t, hipModule_t, hipModuleLoad(, hipModuleLoadData(, hipModuleGetFunction(, hipModuleLaunchKernel(]
      not_contains: [CUresult, CUfunction, CUmodule, cuModuleLoad, cuModuleGetFunction, cuLaunchKernel]

  # Hipify 2, from torch 2.11, no longer renames torch's own classes.
  - id: hipify-stream-guard-v1
    tags: [hipify]
    needs: [hipify-kernel-driver]
    when: {steps.hipify-kernel-driver.version: "<2"}
    hipify:
      code: at::cuda::CUDAStreamGuard guard(stream);
      equals: at::hip::HIPStreamGuardMasqueradingAsCUDA guard(stream);

  - id: hipify-stream-guard-v2
    tags: [hipify]
    needs: [hipify-kernel-driver]
    when: {steps.hipify-kernel-driver.version: ">=2"}
    hipify:
      code: at::cuda::CUDAStreamGuard guard(stream);
      equals: at::cuda::CUDAStreamGuard guard(stream);

  - id: hipify-add-one
    tags: [hipify]
    hipify: &launches
      file: ../assets/Vector_Addition/add_one_kernel.cu
      contains: [hip/hip_runtime.h, hipLaunchKernelGGL]
      not_contains: "<<<"

  - id: compile-hipified-add-one
    tags: [compile, hipify]
    needs: [hipify-add-one]
    compile: &device-code
      file: ${{ steps.hipify-add-one.path }}
      compiler: hipcc
      archs: ${{ vars.cdna_archs }}
      optional: ${{ vars.optional }}

  - id: hipify-matmul
    tags: [hipify]
    hipify:
      <<: *launches
      file: ../assets/Matrix_Multiplication/matmul_kernel.cu

  - id: compile-hipified-matmul
    tags: [compile, hipify]
    needs: [hipify-matmul]
    compile:
      <<: *device-code
      file: ${{ steps.hipify-matmul.path }}

  - id: aoti
    tags: [aoti]
    gpus: each-if-several
    matrix: {mode: [package, cpp_only, standalone]}
    aoti:
      mode: ${{ matrix.mode }}
      archs: ${{ vars.aoti_archs }}

  - id: aoti-embedded
    tags: [aoti]
    gpus: each-if-several
    unless: {backend: cpu}      # there are no kernels to embed
    matrix: {mode: [package, cpp_only]}
    aoti:
      mode: ${{ matrix.mode }}
      embed_kernel_binary: true
      archs: ${{ vars.aoti_archs }}
