// GELU of x + bias, by the tanh approximation. A thread for each element.
#include <cuda_fp16.h>

__global__ void bias_gelu(const __half* x, const __half* bias, __half* out, int rows, int cols) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= rows * cols) return;
  const float v = __half2float(x[i]) + __half2float(bias[i % cols]);
  const float inner = 0.7978845608f * (v + 0.044715f * v * v * v);
  out[i] = __float2half(0.5f * v * (1.0f + tanhf(inner)));
}
