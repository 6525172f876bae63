// The atomics of ATen/cuda/Atomic.cuh.
#pragma once

#include "gpu_on_cpu.h"

template <class T, class Value>
inline T gpuAtomicAdd(T* address, Value value) { return atomicAdd(address, static_cast<T>(value)); }
template <class T, class Value>
inline void gpuAtomicAddNoReturn(T* address, Value value) { gpuAtomicAdd(address, value); }
template <class T, class Value>
inline T gpuAtomicMax(T* address, Value value) { return atomicMax(address, static_cast<T>(value)); }
template <class T, class Value>
inline T gpuAtomicMin(T* address, Value value) { return atomicMin(address, static_cast<T>(value)); }
