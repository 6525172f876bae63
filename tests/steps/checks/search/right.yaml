# Right code, which the search must not break. On any backend, every check must pass.
x-args:
  - &x {name: x, shape: [7, 33], fill: randn}
  - &row {name: x, shape: [width], fill: randn}

checks:
  - id: sizes
    kernel:
      code: |
        __global__ void k(const float* x, float* y, int width, float scale) {
          extern __shared__ float sums[];
          float sum = 0;
          for (int i = threadIdx.x; i < width; i += blockDim.x) sum += x[blockIdx.x * width + i];
          sums[threadIdx.x] = sum;
          __syncthreads();
          if (threadIdx.x) return;
          for (int i = 1; i < blockDim.x; i++) sum += sums[i];
          y[blockIdx.x] = sum * scale;
        }
      name: k
      sizes: {width: {max: 5000}, rows: {min: 2, max: 8, multiple_of: 2}}
      args:
        - {name: x, shape: [rows, width], fill: randn}
        - {name: y, shape: [rows]}
        - {name: width, value: width}
        - {name: scale, value: 1 / width}
      block: ["min(next_power_of_2(width), 64)"]
      grid: [rows]
      shared_mem: 4 * min(next_power_of_2(width), 64)
      equals: {y: x.sum(1) / width}
      time: {}
  - id: sizes-in-expressions
    function:
      call: torch.nn.functional.layer_norm(x, [width], weight)
      sizes: {width: {max: 70}}
      args: [{name: x, shape: [3, width], fill: randn}, {name: weight, shape: [width], fill: 1 + torch.rand(width)}]
      backward: true
  - id: sum-starts-at-zero
    kernel: &sum
      code: "__global__ void k(const float* x, float* s) { atomicAdd(s, x[blockIdx.x * 256 + threadIdx.x]); }"
      name: k
      args: [{name: x, shape: [65536], fill: randn}, {name: s, shape: [1], fill: zeros}]
      block: [256]
      grid: [256]
      equals: {s: x.sum()}
  - id: order-is-free
    kernel: &append
      code: "__global__ void k(const float* x, float* y, int* n) { y[atomicAdd(n, 1)] = x[threadIdx.x]; }"
      name: k
      args: [{name: x, shape: [64], fill: randn}, {name: y, shape: [64]}, {name: n, shape: [1], dtype: int32, fill: zeros}]
      block: [64]
      grid: [1]
      equals: {y.sort().values: x.sort().values, n: n + 64}
  - id: reference-reads-the-output
    kernel: {<<: *append, equals: {y: "x[x.argsort()[y.argsort().argsort()]]", n: n + 64}}
  - id: scratch
    kernel:
      <<: *append
      args: [{name: x, shape: [64], fill: randn}, {name: y, shape: [64]}, {name: n, shape: [1], dtype: int32, fill: zeros, scratch: true}]
      equals: {y.sort().values: x.sort().values}
  - id: factors
    function:
      call: torch.linalg.qr(x)
      args: [*x]
      equals: {"result[0] @ result[1]": x, "result[0].T @ result[0]": torch.eye(7)}
  - id: in-place-alias
    kernel:
      code: "__global__ void k(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }"
      name: k
      args: [{name: x, shape: [64], fill: randn}, {name: y, shape: [64], fill: x}]
      block: [64]
      grid: [1]
      equals: {y: 2 * x}
      vary: all
  - id: domain-of-torch
    function: {call: x.sqrt().log(), args: [{<<: *x, fill: rand}], equals: {result: x.log() / 2}}
  - id: domain-of-the-fill
    function: {call: x.abs() * 2, args: [{<<: *x, fill: "torch.rand(7, 33)"}], equals: {result: 2 * x}}
  - id: ties-are-free
    function: {call: 32 - x.flip(1).argmax(1), args: [*x], equals: {result: x.argmax(1)}}
  - id: configurations
    function: {file: operators.py, call: twice(x), sizes: {width: {max: 300}}, args: [*row], equals: {result: 2 * x}}
  - id: tf32
    function:
      file: operators.py
      call: dot(a, b)
      args: [{name: a, shape: [64, 64], fill: randn}, {name: b, shape: [64, 64], fill: randn}]
      equals: {result: a @ b}
  - id: layouts
    function: {file: operators.py, call: twice(x), args: [{<<: *x, dtype: float16}], equals: {result: 2 * x}, vary: all}
  - id: layouts-refused
    function: {file: operators.py, call: 2 * refusing(x), args: [{<<: *x, dtype: float16}], equals: {result: 2 * x}, vary: all}
  - id: layouts-are-not-the-default
    function: {file: operators.py, call: 2 * as_pointer(x), args: [*x], equals: {result: 2 * x}}
  - id: gradient-refused
    function: {file: operators.py, call: "Triple.apply(x, refusing)", args: [*x], equals: {result: 3 * x}, backward: true}
  - id: not-varied
    function: {call: x.exp() / x.exp().sum(), args: [*x], equals: {result: "x.flatten().softmax(0).view(7, 33)"}, vary: false}
  - id: huge-stride
    function:
      call: x * 2
      args: [{name: x, shape: [3, 64], dtype: float16, fill: "torch.empty_strided([3, 64], [2**30, 1], dtype=torch.float16).normal_()"}]
      equals: {result: x + x}
  - id: operator
    matrix: {fake: [{name: with, code: "lambda x: x.new_empty(len(x))"}, {name: without, code: None}]}
    function:
      file: operators.py
      code: define("sums", ${{ matrix.fake.code }})
      call: torch.ops.search.sums(x)
      args: [*x]
      equals: {result: x.sum(1)}
  - id: module
    matrix: {dtype: [float32, bfloat16]}
    function:
      code: model = torch.nn.Sequential(torch.nn.Linear(33, 16), torch.nn.BatchNorm1d(16), torch.nn.GELU())
      call: "{'hidden': model(x), 'none': None, 'twice': 2 * x}"
      dtype: ${{ matrix.dtype }}
      args: [*x]
      backward: true
  - id: module-against-another
    function:
      code: |
        import copy
        plain = torch.nn.Embedding(100, 8)
        fused = copy.deepcopy(plain)
      call: fused(rows)
      args: [{name: rows, shape: [50], dtype: int64, fill: rand}]
      equals: {result: plain(rows)}
      backward: true
  - id: property-with-no-answer-for-some-data
    function:
      call: torch.linalg.solve(a, b)
      args: [{name: a, shape: [8, 8], fill: randn}, {name: b, shape: [8], fill: randn}]
      equals: {a @ result: b}
  - id: property-of-a-module-and-a-table
    function:
      code: model, shift = torch.nn.Linear(33, 8), torch.randn(8, 8)
      call: (model(x) @ shift.to(x)).sort(1).values
      args: [*x]
      equals: {result.sum(1): (model(x) @ shift).sum(1)}
  - id: decay-in-float32
    matrix: {rest: [{name: written, as: 0.001}, {name: computed, as: (1 - 0.999)}]}
    function:
      call: 0.999 * v + (1 - torch.tensor(0.999)) * x * x
      args: [*x, {name: v, shape: [7, 33], fill: rand}]
      equals: {result: "0.999 * v + ${{ matrix.rest.as }} * x * x"}
  - id: another-formula
    matrix: {dtype: [float32, bfloat16]}
    function:
      call: ((x.float() - x.float().logsumexp(1, keepdim=True)).exp().to(x.dtype), x * x.sigmoid() * x.flip(0))
      args: [{<<: *x, shape: [64, 256], dtype: "${{ matrix.dtype }}"}]
      equals: {result: "x.softmax(1), torch.nn.functional.silu(x) * x.flip(0)"}
      backward: true
  - id: no-reference-at-the-first-sizes
    function:
      call: x.sort(descending=True).values[:k]
      sizes: {n: {max: 20}, k: {max: 24}}
      args: [{name: x, shape: [n], fill: randn}]
      equals: {result: x.topk(k).values}
  - id: compiled-for-each-size
    function:
      code: |
        twice = torch.compile(lambda x: x + x, fullgraph=True, dynamic=False, backend="eager")
      call: twice(x)
      sizes: {width: {max: 12}}
      args: [*row]
      equals: {result: 2 * x}
  - id: operator-with-no-backward-on-a-weight
    function:
      file: operators.py
      code: |
        define("sums", lambda x: x.new_empty(len(x)))
        model = torch.nn.Linear(33, 8)
      call: torch.ops.search.sums(model(x))
      args: [*x]
      equals: {result: model(x).sum(1)}
  - id: patch-serves-the-call
    function:
      code: "torch.sigmoid = lambda x: (x / 2).tanh() / 2 + 0.5"
      call: torch.sigmoid(x)
      args: [*x]
      equals: {result: torch.sigmoid(x)}
