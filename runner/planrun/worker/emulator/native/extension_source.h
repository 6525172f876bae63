// Comes before each .cu file of an extension on the cpu backend, and gives it what a device compiler would.
#pragma once

#include "gpu_on_cpu.h"

#define PLANRUN_DEVICE_COMPILER 1  // emulator/extension.py renames __CUDACC__ to this, to hide it from torch

namespace at {
template <class T>
struct RestrictPtrTraits {
  using PtrType = T* __restrict__;
};
}  // namespace at
