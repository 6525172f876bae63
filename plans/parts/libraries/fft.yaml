# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Fourier transforms, with their gradients. Each mix of a length's prime factors takes other kernels.
vars: {effort: 1, seed: 0, accept: none}

let:
  library:
    cases:
      - {when: {backend: rocm}, value: rocFFT}
      - {when: {backend: cuda}, value: cuFFT}
      - {when: {backend: xpu}, value: oneMKL}
      - {value: the CPU's FFT}
  shapes:   # rocFFT compiles a kernel for each new length
    cases: [{when: {backend: rocm}, value: 12}, {value: 48}]

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-rows: &rows
  sizes: {length: {min: 2, max: 2**16}, rows: {max: 2**17, repeats: true}}
  args: {x: [rows, length], y: [rows, length]}
  cost: 4 * rows * length

steps:
  - id: fft
    library:
      <<: *search
      name: ${{ vars.library }}
      dtypes: float32
      backward: true
      shapes: ${{ vars.shapes }}
      operators:
        - {<<: *rows, name: fft, call: "torch.view_as_real(torch.fft.fft(torch.complex(x, y)))"}
        - {<<: *rows, name: rfft, call: torch.view_as_real(torch.fft.rfft(x)), args: {x: [rows, length]}}
        # The first and the last term of a real signal are real.
        - {<<: *rows, name: irfft, call: "torch.fft.irfft(torch.fft.rfft(x) * torch.fft.rfft(y), length)"}
        - name: rfftn
          call: torch.view_as_real(torch.fft.rfftn(x))
          sizes: {width: {min: 2, max: 512}, height: {max: 256}, depth: {max: 64}}
          args: {x: [depth, height, width]}
          cost: 4 * depth * height * width
