# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Solvers, on matrices that are far from singular. A factorisation that is not unique is judged by what is.
vars: {effort: 1, seed: 0, accept: none}

let:
  library:
    cases:
      - {when: {backend: rocm}, value: rocSOLVER}
      - {when: {backend: cuda}, value: cuSOLVER}
      - {when: {backend: xpu}, value: oneMKL}
      - {value: the CPU's LAPACK}

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-square: &square
  sizes: &few {n: {max: 260}, batch: {max: 8}}
  args: &matrices
    a: {shape: [batch, n, n], fill: "torch.randn(batch, n, n) / n**0.5 / 2 + torch.linspace(3, 6, n).diag()"}
  cost: batch * n * n * (4 + n // 16)

x-many: &many
  <<: *square
  sizes: {n: {max: 520}, batch: {max: 2**17, repeats: true}}
  backward: true
  shapes: 48

steps:
  - id: linalg
    library:
      <<: *search
      name: ${{ vars.library }}
      code: |
        from unittest import SkipTest
        def rebuilt(values, vectors):
            return values, vectors * values[:, None] @ vectors.mT
        def eigenvalues(a):
            try:
                return torch.linalg.eigvals(a).real.sort().values
            except RuntimeError as error:
                if "MAGMA" in str(error) and not torch.cuda.has_magma:
                    raise SkipTest("this torch needs MAGMA for it, and was built without")
                raise
      workarounds: magma
      dtypes: float32
      huge: 0   # a billion matrices take minutes
      slack: 64   # Jacobi's method stops at about 3e-5
      shapes: 16
      repeat: 3
      operators:
        - <<: *many
          name: solve
          call: torch.linalg.solve(a.flip(-2), b)   # flipped, so that it must pivot
          choices: {columns: [1, 5, 33]}
          args: {<<: *matrices, b: [batch, n, columns]}
        - {<<: *many, name: inv, call: torch.linalg.inv(a.flip(-2))}
        - {<<: *many, name: cholesky, call: torch.linalg.cholesky(a + a.mT)}
        - {<<: *square, name: qr, call: torch.linalg.qr(a).R.abs()}
        - {<<: *square, name: svd, call: "torch.linalg.svd(a).S, torch.linalg.pinv(a)"}
        - {<<: *square, name: eigh, call: rebuilt(*torch.linalg.eigh(a + a.mT))}
        - {<<: *square, name: eig, call: eigenvalues(a + a.mT), shapes: 6}
        - <<: *square
          name: lstsq
          call: torch.linalg.lstsq(a.narrow(2, 0, n - n // 3), b).solution
          args: {<<: *matrices, b: [batch, n, 3]}
