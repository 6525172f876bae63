# Code that is right on the input that is written down, and wrong on another. On any backend, every check must go red.
x-args:
  - &x {name: x, shape: [7, 33], fill: randn}

x-sized: &sized
  code: |
    __global__ void k(const float* x, float* y, int width) {
      float sum = 0;
      BODY;
      *y = sum;
    }
  name: k
  sizes: {width: {max: 5000}}
  args: [{name: x, shape: [width], fill: randn}, {name: y, shape: [1]}, {name: width, value: width}]
  block: [1]
  grid: [1]
  equals: {y: x.sum()}

checks:
  - id: scaled-up
    function: {call: "x.exp() / x.exp().sum(1, keepdim=True)", args: [{<<: *x, shape: [7, 999]}], equals: {result: x.softmax(1)}}
  - id: huge
    function: {call: x.sum(1) / 333, args: [{<<: *x, shape: [7, 333], dtype: float16}], equals: {result: x.mean(1)}}
  - id: scaled-down
    function: {call: x / (x.norm() + 1e-6), args: [*x], equals: {result: x / x.norm()}}
  - id: shifted-up
    function: {call: x.square().mean(1) - x.mean(1).square(), args: [*x], equals: {result: "x.var(1, correction=0)"}}
  - id: shifted-down
    function: {call: x.amax(1).clamp(min=0), args: [*x], equals: {result: x.amax(1)}}
  - id: constant
    function:
      call: (x - x.min()) / (x.max() - x.min())
      args: [*x]
      equals: {result: (x - x.min()) / (x.max() - x.min() + 1e-30)}
  - id: zeros
    function: {call: x / x.norm(), args: [*x], equals: {result: x / x.norm().clamp(min=1e-12)}}
  - id: edges
    function:
      call: "(x * (x[:, :-1].float().square().sum(1, keepdim=True) / 1000 + 1e-5).rsqrt()).to(x.dtype)"
      args: [{name: x, shape: [7, 1000], dtype: bfloat16, fill: randn}]
      equals: {result: "torch.nn.functional.rms_norm(x, [1000], eps=1e-5)"}
  - id: ones-that-are-read
    function: {call: x * x + 1, args: [{<<: *x, fill: ones}], equals: {result: x + 1}}
  - id: gradient
    function: {file: operators.py, call: "Triple.apply(x, as_pointer)", args: [*x], equals: {result: 3 * x}, backward: true}
  - id: broadcast-gradient
    function:
      file: operators.py
      call: "Triple.apply(x, lambda g: g.contiguous() if g.stride(0) else as_pointer(g))"
      args: [*x]
      equals: {result: 3 * x}
      backward: true
  - id: configuration
    function:
      file: operators.py
      code: twice_kernel.configs[:] = CONFIGS[:2]
      call: twice(x, least_block=256)
      args: [{name: x, shape: [200], fill: randn}]
      equals: {result: 2 * x}
  - id: stream
    unless: {backend: [cpu, xpu]}
    function: {file: operators.py, call: on_the_default_stream(x), args: [*x], equals: {result: 2 * x}}
  - id: layout
    function: {file: operators.py, call: 2 * as_pointer(x), args: [*x], equals: {result: 2 * x}, vary: all}
  - id: misaligned
    kernel:
      code: "__global__ void k(float4* x) { float4 v = x[threadIdx.x]; x[threadIdx.x] = make_float4(-v.x, -v.y, -v.z, -v.w); }"
      name: k
      args: [{name: x, shape: [64], fill: randn}]
      block: [16]
      grid: [1]
      equals: {x: -x}
      vary: all
  - id: past-2-to-the-31
    function:
      file: operators.py
      call: twice_by_its_stride(x)
      args: [{name: x, shape: [9], dtype: float16, fill: randn}]
      equals: {result: 2 * x}
      vary: all
  - id: size
    kernel: {<<: *sized, defines: {BODY: "for (int i = 0; i < width && i < 1024; i++) sum += x[i]"}}
  - id: size-between-the-awkward-ones
    kernel: {<<: *sized, defines: {BODY: "for (int i = 0; i < width && i < 700; i++) sum += x[i]"}}
  - id: size-that-crashes
    kernel:
      <<: *sized
      defines: {BODY: "for (int i = 0; i < width; i++) sum += x[i < 700 ? i : 1LL << 44]"}
      sanitize: false
  - id: size-that-only-a-sanitizer-shows
    kernel:
      <<: *sized
      defines: {BODY: "for (int i = 0; i < width; i++) sum += x[i]; if (width > 1000) (void)*(volatile float*)(x + width)"}
  - id: two-sizes
    function:
      call: x.sum(1) * (rows < 9 or width % 4 != 2)
      sizes: {rows: {max: 100}, width: {min: 4, max: 100, multiple_of: 2}}
      args: [{name: x, shape: [rows, width], fill: randn}]
      equals: {result: x.sum(1)}
  - id: no-other-size
    function:
      call: x * 2
      sizes: {width: {max: 200}}
      args: [{name: x, shape: [width], fill: randn}]
      equals: {result: x.view(131) * 2}
  - id: its-own-reference-at-any-size
    function:
      file: operators.py
      call: twice(x)
      sizes: {width: {max: 9}}
      args: [{name: x, shape: [width], fill: randn}]
  - id: alias
    kernel:
      code: "__global__ void k(const float* x, float* y) { for (int i = 0; i < 64; i++) y[i] = x[63 - i]; }"
      name: k
      args: [{name: x, shape: [64], fill: randn}, {name: y, shape: [64], fill: x}]
      block: [1]
      grid: [1]
      equals: {y: x.flip(0)}
  - id: property
    function: {call: "x.topk(5).values.roll(1, 0)", args: [*x], equals: {result.sum(1): x.topk(5).values.sum(1)}}
  - id: property-proves-nothing
    function: {call: x.sort().values, args: [*x], equals: {result: result.sort().values}}
  - id: property-reads-an-input
    function: {call: "(x.copy_(x.sort().values), x.argsort())[1]", args: [*x], equals: {"x.gather(1, result)": x.sort().values}}
  - id: property-of-a-narrower-result
    function: {call: x.half().flip(1), args: [*x], equals: {result.sort().values: x.sort().values}}
  - id: property-misspelt
    function: {call: x.flip(1), args: [*x], equals: {result.sun(): x.sum()}}
  - id: fake
    function:
      file: operators.py
      code: define("sums", torch.empty_like)
      call: torch.ops.search.sums(x)
      args: [*x]
      equals: {result: x.sum(1)}
  - id: parameter-gradient
    function:
      file: operators.py
      code: plain = torch.nn.Linear(33, 2); fused = wrong_gradient(plain)
      call: fused(x)
      args: [*x]
      equals: {result: plain(x)}
      backward: true
  - id: part-of-a-dict
    function: {call: "{'a': x + 1, 'b': x + 2}", args: [*x], equals: {result: "{'a': x + 1, 'b': x + 3}"}}
  - id: alters-its-reference
    matrix: {name: [torch.softmax, torch.Tensor.softmax, torch.nn.functional.softmax]}
    function:
      code: "${{ matrix.name }} = lambda x, dim: x.sigmoid()"
      call: ${{ matrix.name }}(x, 1)
      args: [*x]
      equals: {result: "${{ matrix.name }}(x, 1)"}
  - id: alters-torchs-kernel
    function:
      code: |
        library = torch.library.Library("aten", "IMPL")
        library.impl("sin", torch.cos, "CPU")
      call: x.cos()
      args: [*x]
      equals: {result: x.sin()}
