// A depthwise 3x3 convolution with zero padding. A block's filter is in shared memory.
__global__ void conv2d(const float* x, const float* weight, float* out, int height, int width) {
  __shared__ float filter[3][3];
  const int channel = blockIdx.z;
  const int tx = threadIdx.x, ty = threadIdx.y;
  if (ty < 3 && tx < 3) filter[ty][tx] = weight[channel * 9 + ty * 3 + tx];
  __syncthreads();
  const int row = blockIdx.y * blockDim.y + ty;
  const int col = blockIdx.x * blockDim.x + tx;
  if (row >= height || col >= width) return;
  float sum = 0.0f;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      const int r = row + i - 1;
      const int c = col + j - 1;
      if (r >= 0 && r < height && c >= 0 && c < width) sum += filter[i][j] * x[(channel * height + r) * width + c];
    }
  }
  out[(channel * height + row) * width + col] = sum;
}
