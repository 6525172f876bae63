// Replaces torch's CUDA and HIP headers in an extension on the cpu backend. There is one device and one stream, and
// launches are synchronous, so guards and waits do nothing.
#pragma once

#include <c10/core/Device.h>
#include <c10/util/Exception.h>

#include "torch_atomics.h"

#define C10_CUDA_CHECK(...)                                                              \
  do {                                                                                   \
    const cudaError_t planrun_code = (__VA_ARGS__);                                      \
    TORCH_CHECK(planrun_code == cudaSuccess, "CUDA error: ", cudaGetErrorString(planrun_code)); \
  } while (0)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
#define C10_CUDA_CHECK_WARN(...) (void)(__VA_ARGS__)
#define C10_HIP_CHECK C10_CUDA_CHECK
#define C10_HIP_KERNEL_LAUNCH_CHECK C10_CUDA_KERNEL_LAUNCH_CHECK
#define AT_CUDA_CHECK C10_CUDA_CHECK

namespace c10::cuda {

struct CUDAStream {
  cudaStream_t stream() const { return nullptr; }
  operator cudaStream_t() const { return nullptr; }
  Device device() const { return Device(kCPU); }
  DeviceIndex device_index() const { return 0; }
  bool query() const { return true; }
  void synchronize() const {}
};
inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getStreamFromPool(bool = false, DeviceIndex = -1) { return {}; }
inline void setCurrentCUDAStream(CUDAStream) {}

struct CUDAGuard {
  template <class... Place>
  explicit CUDAGuard(const Place&...) {}
  ~CUDAGuard() {}  // avoids a warning about an unused variable
  void set_device(Device) {}
  void set_index(DeviceIndex) {}
};
using OptionalCUDAGuard = CUDAGuard;
using CUDAStreamGuard = CUDAGuard;
using OptionalCUDAStreamGuard = CUDAGuard;

inline DeviceIndex current_device() { return 0; }
inline DeviceIndex device_count() { return 1; }
inline void set_device(DeviceIndex) {}
inline void device_synchronize() {}

}  // namespace c10::cuda

namespace c10::hip {
using HIPStream = cuda::CUDAStream;
using HIPGuard = cuda::CUDAGuard;
using OptionalHIPGuard = cuda::CUDAGuard;
using HIPGuardMasqueradingAsCUDA = cuda::CUDAGuard;
using OptionalHIPGuardMasqueradingAsCUDA = cuda::CUDAGuard;
inline HIPStream getCurrentHIPStream(DeviceIndex = -1) { return {}; }
inline HIPStream getCurrentHIPStreamMasqueradingAsCUDA(DeviceIndex = -1) { return {}; }
}  // namespace c10::hip

struct cudaDeviceProp {
  int major = 8, minor = 0, multiProcessorCount = 2, warpSize = PLANRUN_LANES;
  int maxThreadsPerBlock = 1024, maxThreadsPerMultiProcessor = 2048;
  int maxThreadsDim[3] = {1024, 1024, 64}, maxGridSize[3] = {0x7FFFFFFF, 65535, 65535};
  size_t sharedMemPerBlock = 48 << 10, sharedMemPerBlockOptin = 64 << 10;
};

namespace at::cuda {
inline cudaDeviceProp* getDeviceProperties(c10::DeviceIndex) {
  static cudaDeviceProp properties;
  return &properties;
}
inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(0); }
inline int warp_size() { return warpSize; }
}  // namespace at::cuda
