#include <torch/csrc/stable/library.h>

#include "sum.cuh"

static void add_up(StableIValue* stack, uint64_t, uint64_t) {
  unsigned long long* total;
  cudaMalloc(&total, sizeof *total);
  cudaMemset(total, 0, sizeof *total);
  sum<<<1, unsigned(stack[0])>>>(total);
  cudaMemcpy(stack, total, sizeof *total, cudaMemcpyDeviceToHost);
  cudaFree(total);
}

STABLE_TORCH_LIBRARY(loaded, library) { library.def("add_up(int n) -> int"); }
STABLE_TORCH_LIBRARY_IMPL(loaded, CompositeExplicitAutograd, library) { library.impl("add_up", &add_up); }
