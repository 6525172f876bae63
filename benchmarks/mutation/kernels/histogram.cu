// Adds to the counts of values from 0 to BINS - 1. Each block first counts in shared memory.
#define BINS 100

__global__ void histogram(const int* values, int* counts, int n) {
  __shared__ int local[BINS];
  for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) local[bin] = 0;
  __syncthreads();
  const int stride = gridDim.x * blockDim.x;
  const int first = blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = first; i < n; i += stride) atomicAdd(&local[values[i]], 1);
  __syncthreads();
  for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) atomicAdd(&counts[bin], local[bin]);
}
