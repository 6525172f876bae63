__global__ void copy(const float* x, float* y, int ahead) {
  y[threadIdx.x] = x[threadIdx.x] + 0 * x[threadIdx.x + ahead];
}

extern "C" void launch(const float* x, float* y, int count, int ahead) { copy<<<1, count>>>(x, y, ahead); }
