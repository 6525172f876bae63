# Which library computes an operator, and the switches that may get round it. The first row that matches counts.
#
#   operators     a regular expression, searched in the operator's name
#   library       by backend; on any other, torch's own kernel
#   workarounds   names in diagnosis/switches.yaml

- operators: cudnn_attention
  library: {cuda: cuDNN}
  workarounds: [no-cudnn-attention, math-attention]

- operators: _scaled_dot_product_
  library: {rocm: AOTriton, xpu: oneDNN}
  workarounds: [math-attention]

- operators: conv|cudnn|miopen|mkldnn
  library: {rocm: MIOpen, cuda: cuDNN, xpu: oneDNN, cpu: oneDNN}
  workarounds: [no-cudnn, no-onednn]

- operators: (mm|mv|dot)_?$|_addmm_
  library: {rocm: rocBLAS or hipBLASLt, cuda: cuBLAS, xpu: oneDNN, cpu: BLAS or oneDNN}
  workarounds: [rocblas, hipblaslt, cublas, cublaslt, no-onednn]

- operators: linalg_(?!vector_norm|cross)|cholesky|triangular
  library: {rocm: rocSOLVER, cuda: cuSOLVER, xpu: oneMKL, cpu: LAPACK}
  workarounds: [magma]

- operators: _fft_
  library: {rocm: rocFFT, cuda: cuFFT, xpu: oneMKL, cpu: MKL}
  workarounds: []

- operators: index_|scatter|put|embedding\w+backward|(pool|sampl|pad)\w+backward
  library: {}
  workarounds: [deterministic]

- {operators: "", library: {}, workarounds: []}
