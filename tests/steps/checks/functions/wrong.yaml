# Functions that are wrong, or checks that could prove nothing. test_function.py says how each must end.
checks:
  - id: wrong-value
    function: {call: x * 2, args: [&x {name: x, shape: [45], fill: randn}], equals: {result: x * 3}}
  - id: untouched
    function: {call: x.contiguous(), args: [*x]}
  - id: nothing
    function: {call: x.sum() is None or None, args: [*x]}
  - id: changes-its-input
    function: {file: plain.py, call: sloppy(x), args: [*x]}
  - id: output-unwritten
    function: {call: x + 1, args: [*x, &out {name: out, shape: [45]}]}
  - id: short-tuple
    function: {call: "(x + 1,)", args: [*x], equals: {result: "(x + 1, x + 2)"}}

  - id: raises
    function: {file: plain.py, call: broken(x), args: [*x], equals: {result: x}}
  - id: raises-beside
    function: {file: plain.py, call: cubes('x'), args: [*x], equals: {result: x}}
  - id: raises-on-the-cpu
    function: {file: plain.py, call: broken(x), args: [*x]}
  - id: misspelt
    function: {file: plain.py, call: cubs(x), args: [*x], equals: {result: x}}
  - id: syntax
    function: {code: "import math\ndef f(x:\n", call: f(x), args: [*x]}
  - id: missing-module
    function: {code: "\nimport no_such_module", call: x + 1, args: [*x]}
  - id: exits
    function: {code: "import sys", call: sys.exit(0), args: [*x], equals: {result: x}}
  - id: no-file
    function: {file: absent.py, call: f(x), args: [*x]}

  - id: detached
    function: {call: (x * 2).detach(), args: [*x], equals: {result: x * 2}, backward: true}
  - id: gradient-missing
    function:
      {file: plain.py, call: "Product.apply(x, y, 'forgets b')", args: &xy [*x, {name: y, shape: [45], fill: randn}],
       equals: {result: x * y}, backward: true}
  - id: upstream-ignored
    function:
      {file: plain.py, call: "Product.apply(x, y, 'ignores upstream')", args: *xy, equals: {result: x * y}, backward: true}
  - id: half-gradient-a-little-off
    function:
      call: x * x
      args: [{name: x, shape: [1000], dtype: bfloat16, fill: randn}]
      equals: {result: x * x + (x - x.detach()) * x.detach() / 8}
      backward: true
  - id: right-only-at-first
    function:
      code: "kept = {}"
      call: kept.setdefault('result', x * 2)
      args: [*x]
      equals: {result: x * 2}
      repeat: 2
  - id: gradient-leaks
    function: {call: x * y, args: *xy, equals: {result: x * y.detach()}, backward: true}
  - id: no-gradient-at-all
    function: {call: x.argsort(), args: [*x], backward: true}
  - id: backward-is-its-own-reference
    function: {file: plain.py, call: "Product.apply(x, y, 'ignores upstream')", args: *xy, backward: true}

  - id: triton-forward
    function: {file: kernels.py, call: "scale(x, 2.4)", args: [*x], equals: &scaled {result: 2.5 * x}}
  - id: triton-backward
    function: {file: kernels.py, call: "Scale.apply(x, 2.5, 2.4, 0)", args: [*x], equals: *scaled, backward: true}
  - id: triton-stops-short
    function: {file: kernels.py, call: "scale(x, 2.5, extra=-1)", args: [*x], equals: *scaled}
  - id: triton-backward-stops-short
    function: {file: kernels.py, call: "Scale.apply(x, 2.5, 2.5, -1)", args: [*x], equals: *scaled, backward: true}
  - id: triton-overruns
    function: {file: kernels.py, call: "scale(x, 2.5, out, extra=1)", args: [*x, *out], equals: {out: 2.5 * x},
               sanitize: false}
  - id: triton-misspelt
    function: {file: kernels.py, call: "misspelt_kernel[(1,)](x)", args: [*x], equals: {x: x + 1}}
  - id: triton-is-its-own-reference
    function: {file: kernels.py, call: "scale(x, 2.4)", args: [*x]}
  - id: triton-in-equals
    function: {file: kernels.py, call: "scale(x, 2.4)", args: [*x], equals: {result: "scale(x, 2.4)"}}

  # The compiler is wrong in every type, so only a reference that is not compiled can show it.
  - id: wrong-compiler
    function:
      call: "torch.compile(lambda x: x * 2, backend=lambda graph, inputs: lambda x: [x * 3])(x)"
      args: [*x]
  - id: compiler-disabled
    env: {TORCHDYNAMO_DISABLE: "1"}
    function: {call: "torch.compile(lambda x: x * 2)(x)", args: [*x]}
