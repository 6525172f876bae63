// Affine quantisation to int8. The scale is a power of two, so the division is exact and ties are well defined.
#include <cuda_bf16.h>

__global__ void quantize(const __nv_bfloat16* x, signed char* out, int n, float scale, int zero_point) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float scaled = __bfloat162float(x[i]) / scale;
  const float clamped = fminf(fmaxf(scaled, -128.0f - zero_point), 127.0f - zero_point);
  out[i] = (signed char)(__float2int_rn(clamped) + zero_point);
}
