// Adds a dot product to `total`: a grid-stride loop, shuffles, and one atomic for each block.
#define WARPS 4

__global__ void dot(const float* a, const float* b, float* total, int n) {
  __shared__ float sums[WARPS];
  const int tid = threadIdx.x;
  const int stride = gridDim.x * blockDim.x;
  const int first = blockIdx.x * blockDim.x + tid;
  float sum = 0.0f;
  for (int i = first; i < n; i += stride) {
    sum += a[i] * b[i];
  }
  for (int step = 16; step > 0; step >>= 1) sum += __shfl_down_sync(0xffffffffu, sum, step);
  if (tid % 32 == 0) sums[tid / 32] = sum;
  __syncthreads();
  if (tid == 0) {
    float block_sum = 0.0f;
    for (int warp = 0; warp < WARPS; ++warp) block_sum += sums[warp];
    atomicAdd(&total[0], block_sum);
  }
}
