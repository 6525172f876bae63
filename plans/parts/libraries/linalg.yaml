# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Solvers, on matrices that are far from singular. A factorisation that is not unique is judged by what is.
let:
  library:
    cases:
      - {when: {backend: rocm}, value: rocSOLVER}
      - {when: {backend: cuda}, value: cuSOLVER}
      - {when: {backend: xpu}, value: oneMKL}
      - {value: the CPU's LAPACK}
  workaround:
    cases:
      - when: {backend: [rocm, cuda]}
        value: "`torch.backends.cuda.preferred_linalg_library(\"magma\")` takes MAGMA, in a build that has it."
      - {value: Try another release of torch.}

x-library: &library
  name: ${{ vars.library }}
  hint: Report it against ${{ vars.library }}. ${{ vars.workaround }}

x-tolerance: &tolerance {rtol: 1.0e-3, atol: 1.0e-3}

steps:
  - id: linalg-one-matrix
    <<: *library
    matrix:
      of:
        - {name: solve, call: "torch.linalg.solve(a, b)"}
        - {name: cholesky, call: "torch.linalg.cholesky(a @ a.T)"}
        - {name: qr, call: "torch.linalg.qr(a).R.abs()"}
        - {name: svd, call: "torch.linalg.svd(a).S, torch.linalg.pinv(a)"}
        - {name: eigh, call: "torch.linalg.eigh(a + a.T).eigenvalues"}
        - {name: lstsq, call: "torch.linalg.lstsq(a.narrow(1, 0, 40), b).solution"}
    function:
      <<: *tolerance
      call: ${{ matrix.of.call }}
      args:
        - {name: a, shape: [67, 67], fill: "torch.randn(67, 67) / 8 + 3 * torch.eye(67)"}
        - {name: b, shape: [67, 5], fill: randn}
      vary: false
      sanitize: false

  - id: linalg-eig
    <<: *library
    function:
      <<: *tolerance
      code: |
        from unittest import SkipTest
        def eigenvalues(a):
            try:
                return torch.linalg.eigvals(a).abs().sort().values
            except RuntimeError as error:
                if "MAGMA" in str(error) and not torch.cuda.has_magma:
                    raise SkipTest("this torch needs MAGMA for it, and was built without")
                raise
      call: eigenvalues(a)
      args:
        - {name: a, shape: [33, 33], fill: "torch.randn(33, 33) / 8 + torch.arange(33.0).diag()"}
      vary: false
      sanitize: false

  - id: linalg-large-batch
    name: ${{ vars.library }}
    hint: Report it against ${{ vars.library }}. Split the batch into parts of at most 65,535.
    matrix:
      of: [{name: solve, call: "torch.linalg.solve(a, b)"}, {name: inv, call: "torch.linalg.inv(a)"}]
    function:
      <<: *tolerance
      call: ${{ matrix.of.call }}
      args:
        - {name: a, shape: [70001, 3, 3], fill: "torch.rand(70001, 3, 3) + 3 * torch.eye(3)"}
        - {name: b, shape: [70001, 3, 2], fill: randn}
      vary: false
      sanitize: false
