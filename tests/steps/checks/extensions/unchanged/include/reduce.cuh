#pragma once

#include <ATen/cuda/Atomic.cuh>

#ifdef __CUDACC__
template <class T>
__device__ T block_sum(T value) {
  __shared__ T total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(~0u, value, step);
  if (threadIdx.x % 32 == 0) gpuAtomicAdd(&total, value);
  __syncthreads();
  return total;
}
#endif
