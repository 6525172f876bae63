// The running sums of each row: a block scans a chunk at a time, and carries its total on.
#define BLOCK 128

__global__ void scan(const float* x, float* out, int cols) {
  __shared__ float sums[BLOCK];
  const int tid = threadIdx.x;
  const size_t base = (size_t)blockIdx.x * cols;
  const int chunks = (cols + BLOCK - 1) / BLOCK;
  float carry = 0.0f;
  for (int chunk = 0; chunk < chunks; ++chunk) {
    const int i = chunk * BLOCK + tid;
    sums[tid] = i < cols ? x[base + i] : 0.0f;
    __syncthreads();
    for (int step = 1; step < BLOCK; step <<= 1) {
      const float left = tid >= step ? sums[tid - step] : 0.0f;
      __syncthreads();
      sums[tid] += left;
      __syncthreads();
    }
    if (i < cols) out[base + i] = carry + sums[tid];
    carry += sums[BLOCK - 1];
    __syncthreads();
  }
}
