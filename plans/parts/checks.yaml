# yaml-language-server: $schema=../../schemas/plan.schema.json
# The kernel checks that every system shares. No size is a multiple of its block, so a wrong bound shows.
vars:
  thorough: false     # true adds an extension in the tutorial form, which takes several times as long to build
  visual_studio: ""   # a year or a version; by default 2022, else the newest
  toolset: ""         # such as 14.44; by default, the installation's own

# These test the machine, with code that is known to be right. Leave this out of a check of your own code.
x-once: &once {vary: false, sanitize: false}

steps:
  - id: vcvars
    when: {os: windows}
    unless: {backend: xpu, env.CMPLR_ROOT: {set: false}}   # nothing is built there without oneAPI, which sets this
    vcvars: {version: "${{ vars.visual_studio }}", toolset: "${{ vars.toolset }}"}

  # The JIT kernels include nothing: on Windows, hipRTC finds no C++ headers.
  - id: add-one-jit
    tags: [jit]
    kernel:
      <<: *once
      code: |
        extern "C" __global__ void add_one(float* x, int n) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < n) x[i] += 1.0f;
        }
      name: add_one
      args:
        - {name: x, shape: [1000], fill: arange}
        - {name: n, value: 1000}
      block: [256]
      threads: [1000]
      equals: {x: "x + 1"}

  - id: add-one-extension
    tags: [extension]
    needs: [vcvars]
    extension:
      <<: *once
      path: ../../assets/Vector_Addition
      call: add_one_ext.add_one
      args:
        - {name: x, shape: [1000], fill: arange}
      equals: {x: "x + 1"}

  - id: matmul-jit
    tags: [jit]
    kernel:
      <<: *once
      code: |
        extern "C" __global__ void matmul(const float* a, const float* b, float* c, int m, int n, int k) {
          int row = blockIdx.y * blockDim.y + threadIdx.y;
          int column = blockIdx.x * blockDim.x + threadIdx.x;
          if (row >= m || column >= k) return;
          float sum = 0.0f;
          for (int i = 0; i < n; ++i) sum += a[row * n + i] * b[i * k + column];
          c[row * k + column] = sum;
        }
      name: matmul
      args:
        - {name: a, shape: [67, 45], fill: randn}
        - {name: b, shape: [45, 33], fill: randn}
        - {name: c, shape: [67, 33]}
        - {name: m, value: 67}
        - {name: n, value: 45}
        - {name: k, value: 33}
      block: [16, 16]
      threads: [33, 67]
      equals: {c: "torch.mm(a, b)"}

  - id: matmul-extension
    tags: [extension]
    needs: [vcvars]
    extension:
      <<: *once
      path: ../../assets/Matrix_Multiplication
      call: matmul_ext.matmul
      args:
        - {name: a, shape: [67, 45], fill: randn}
        - {name: b, shape: [45, 33], fill: randn}
      equals: {result: "torch.mm(a, b)"}

  - id: tutorial-extension
    tags: [extension]
    when: {vars.thorough: true}
    needs: [vcvars]
    extension:
      <<: *once
      path: ../../assets/Tutorial_Form
      call: scale_ext.scale
      args:
        - {name: x, shape: [1000], fill: randn}
        - {name: factor, value: 2.5}
      equals: {result: "x * factor"}

  # XPU can run none of the above. This product needs no compiler, and its reference is float64 on the CPU.
  - id: matmul-on-xpu
    when: {backend: xpu}
    function:
      <<: *once
      call: a @ b
      args:
        - {name: a, shape: [67, 45], fill: randn}
        - {name: b, shape: [45, 33], fill: randn}

  # It comes with oneAPI, not with the wheels.
  - id: find-icpx
    when: {backend: xpu}
    probe: {tool: icpx, optional: true}

  - id: add-one-sycl
    tags: [extension]
    when: {backend: xpu, steps.find-icpx.found: true}
    needs: [vcvars, find-icpx]
    extension:
      <<: *once
      path: ../../assets/Sycl_Addition
      call: torch.ops.add_one_sycl.add_one
      args:
        - {name: x, shape: [1000], fill: arange}
      equals: {x: "x + 1"}
