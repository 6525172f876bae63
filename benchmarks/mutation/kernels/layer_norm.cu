// A warp for each row of at least 32 columns, by Welford's method.
#define FULL 0xffffffffu

__global__ void layer_norm(const float* x, const float* weight, const float* bias, float* out, int rows, int cols,
                           float eps) {
  const int lane = threadIdx.x;
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  const size_t base = (size_t)row * cols;

  float count = 0.0f;
  float mean = 0.0f;
  float m2 = 0.0f;
  for (int i = lane; i < cols; i += 32) {
    const float v = x[base + i];
    const float delta = v - mean;
    count += 1.0f;
    mean += delta / count;
    m2 += delta * (v - mean);
  }
  for (int step = 16; step > 0; step >>= 1) {
    const float other_count = __shfl_down_sync(FULL, count, step);
    const float gap = __shfl_down_sync(FULL, mean, step) - mean;
    const float share = other_count / (count + other_count);
    m2 += __shfl_down_sync(FULL, m2, step) + gap * gap * count * share;
    mean += gap * share;
    count += other_count;
  }
  mean = __shfl_sync(FULL, mean, 0);
  const float rstd = rsqrtf(__shfl_sync(FULL, m2, 0) / cols + eps);
  for (int i = lane; i < cols; i += 32) out[base + i] = (x[base + i] - mean) * rstd * weight[i] + bias[i];
}
