// A block for each row. Shuffles sum each warp, and shared memory joins the warps.
#include <cuda_bf16.h>

__device__ float warp_sum(float v) {
  for (int step = 16; step > 0; step >>= 1) v += __shfl_xor_sync(0xffffffffu, v, step);
  return v;
}

__global__ void rms_norm(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* out, int cols, float eps) {
  __shared__ float sums[32];
  const int lane = threadIdx.x % 32;
  const int warps = blockDim.x / 32;
  const size_t base = (size_t)blockIdx.x * cols;

  float squares = 0.0f;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) {
    const float v = __bfloat162float(x[base + i]);
    squares += v * v;
  }
  squares = warp_sum(squares);
  if (lane == 0) sums[threadIdx.x / 32] = squares;
  __syncthreads();
  const float total = warp_sum(lane < warps ? sums[lane] : 0.0f);
  const float scale = rsqrtf(total / cols + eps);
  for (int i = threadIdx.x; i < cols; i += blockDim.x) {
    out[base + i] = __float2bfloat16(__bfloat162float(x[base + i]) * scale * __bfloat162float(weight[i]));
  }
}
