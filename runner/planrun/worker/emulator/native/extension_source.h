// Comes before each .cu file of an extension on the cpu backend, and gives it what a device compiler would.
#pragma once

#include "gpu_on_cpu.h"

#define PLANRUN_DEVICE_COMPILER 1  // what extension_on_cpu.py makes of __CUDACC__, which torch's headers must not see

namespace at {
template <class T>
struct RestrictPtrTraits {
  using PtrType = T* __restrict__;
};
}  // namespace at
