// Helpers of the sort that CUDA samples share: parts of it appear only if the runtime or a library came first.
#ifndef SAMPLE_HELPERS_H
#define SAMPLE_HELPERS_H

#include <stdio.h>
#include <stdlib.h>

#ifdef __DRIVER_TYPES_H__
static const char *nameOf(cudaError_t status) { return cudaGetErrorName(status); }

template <typename Status>
void stopUnlessFine(Status status, const char *call, int line) {
  if (!status) return;
  fprintf(stderr, "line %d: %s gave %s\n", line, call, nameOf(status));
  exit(EXIT_FAILURE);
}
#define mustSucceed(call) stopUnlessFine((call), #call, __LINE__)
#endif

#ifdef __CUDA_RUNTIME_H__
inline int pickLargestDevice() {
  int count = 0, best = 0, most = 0;
  mustSucceed(cudaGetDeviceCount(&count));
  for (int device = 0; device < count; ++device) {
    int processors = 0;
    mustSucceed(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device));
    if (processors > most) most = processors, best = device;
  }
  return best;
}
#endif

// Dynamic shared memory for a kernel that is a template.
template <class T>
struct Scratch {
  __device__ inline operator T *() {
    extern __shared__ __align__(8) unsigned char scratchBytes[];
    return reinterpret_cast<T *>(scratchBytes);
  }
};

#endif
