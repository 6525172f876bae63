// A block for each row, with tree reductions in shared memory.
#define BLOCK 128
#define NEG_INF __int_as_float(0xff800000)

__global__ void softmax(const float* x, float* out, int cols) {
  __shared__ float partial[BLOCK];
  const int tid = threadIdx.x;
  const float* row = x + (size_t)blockIdx.x * cols;
  float* out_row = out + (size_t)blockIdx.x * cols;

  float largest = NEG_INF;
  for (int i = tid; i < cols; i += BLOCK) largest = fmaxf(largest, row[i]);
  partial[tid] = largest;
  __syncthreads();
  for (int step = BLOCK >> 1; step > 0; step >>= 1) {
    if (tid < step) partial[tid] = fmaxf(partial[tid], partial[tid + step]);
    __syncthreads();
  }
  const float row_max = partial[0];
  __syncthreads();

  float sum = 0.0f;
  for (int i = tid; i < cols; i += BLOCK) {
    const float e = expf(row[i] - row_max);
    out_row[i] = e;
    sum += e;
  }
  partial[tid] = sum;
  __syncthreads();
  for (int step = BLOCK >> 1; step > 0; step >>= 1) {
    if (tid < step) partial[tid] += partial[tid + step];
    __syncthreads();
  }
  const float scale = 1.0f / partial[0];
  for (int i = tid; i < cols; i += BLOCK) out_row[i] *= scale;
}
