# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Fourier transforms, with their gradients. A prime length takes other kernels than a power of two.
let:
  library:
    cases:
      - {when: {backend: rocm}, value: rocFFT}
      - {when: {backend: cuda}, value: cuFFT}
      - {when: {backend: xpu}, value: oneMKL}
      - {value: the CPU's FFT}

steps:
  - id: fft
    name: ${{ vars.library }}
    hint: Report it against ${{ vars.library }}. Another length may go round it, and so does the CPU.
    matrix:
      of:
        - {name: complex, call: "torch.fft.fft(torch.complex(x, x.flip(-1)), norm='ortho')", shape: [8, 4096]}
        - {name: prime, call: "torch.fft.rfft(x, norm='ortho')", shape: [8, 1009]}
        - {name: inverse, call: "torch.fft.irfft(torch.fft.rfft(x) ** 2) / 32", shape: [8, 1000]}
        - {name: 3d, call: "torch.fft.rfftn(x, norm='ortho')", shape: [24, 30, 35]}
    function:
      call: ${{ matrix.of.call }}
      args: [{name: x, shape: "${{ matrix.of.shape }}", fill: randn}]
      rtol: 1.0e-3
      atol: 1.0e-3
      backward: true
      vary: false
      sanitize: false
