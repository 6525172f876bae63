// Launches from host code, and the common calls of the runtime, under CUDA's names and HIP's. The device's memory is
// the host's, and all work is done by the time that its call returns. Part of gpu_on_cpu.h.
#pragma once

#include <exception>

enum planrun_error { planrun_success = 0, planrun_out_of_memory = 2, planrun_invalid_configuration = 9 };
enum planrun_copy { planrun_host_host, planrun_host_device, planrun_device_host, planrun_device_device, planrun_any_copy };
using planrun_stream = struct CUstream_st*;
using planrun_event = struct CUevent_st*;

inline planrun_error planrun_last_error = planrun_success;

// A fault in a kernel must show even if its caller looks at no error code.
struct planrun_launch_failure : std::exception {
  const char* what() const noexcept override { return planrun_fault_text(); }
};

// Returns a function that launches `kernel`. The host thus evaluates the arguments once, not each thread.
template <class Kernel>
inline auto planrun_launcher(Kernel kernel, dim3 grid, dim3 block, size_t shared_bytes = 0, planrun_stream = nullptr) {
  return [=](auto... values) {
    auto thread = [&] { kernel(values...); };
    static decltype(thread)* current;
    current = &thread;
    const unsigned sizes[] = {grid.x, grid.y, grid.z, block.x, block.y, block.z};
    const planrun_fault fault = planrun_run_grid(sizes, shared_bytes, [] { (*current)(); });
    if (fault == planrun_refused) planrun_last_error = planrun_invalid_configuration;
    if (fault && fault != planrun_refused) throw planrun_launch_failure();
  };
}
#define CUDART_CB  // the calling convention of callbacks
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(name) name
#define hipLaunchKernelGGL(kernel, grid, block, bytes, stream, ...) \
  planrun_launcher([&](auto&... planrun_values) { kernel(planrun_values...); }, grid, block, bytes, stream)(__VA_ARGS__)

template <class T>
inline planrun_error planrun_allocate(T** address, size_t bytes) {
  void* const memory = malloc(bytes + 1);
  if (!memory) return planrun_last_error = planrun_out_of_memory;
  *address = static_cast<T*>(memset(memory, 0xFF, bytes));  // NaN, for whoever reads before writing
  return planrun_success;
}
inline planrun_error planrun_free(void* address) { return free(address), planrun_success; }
inline planrun_error planrun_move(const void* to, const void* from, size_t bytes) {
  return memmove(const_cast<void*>(to), from, bytes), planrun_success;
}
inline planrun_error planrun_set(void* to, int byte, size_t bytes) { return memset(to, byte, bytes), planrun_success; }
inline const char* planrun_error_text(planrun_error error) {
  if (error == planrun_success) return "no error";
  return error == planrun_out_of_memory ? "out of memory" : "invalid configuration argument";
}

#define PLANRUN_RUNTIME(api)                                                                                          \
  using api##Error_t = planrun_error;                                                                                 \
  using api##Stream_t = planrun_stream;                                                                               \
  using api##Event_t = planrun_event;                                                                                 \
  using api##MemcpyKind = planrun_copy;                                                                               \
  constexpr planrun_error api##Success = planrun_success;                                                             \
  constexpr planrun_copy api##MemcpyHostToHost = planrun_host_host, api##MemcpyHostToDevice = planrun_host_device,    \
                         api##MemcpyDeviceToHost = planrun_device_host, api##MemcpyDefault = planrun_any_copy,        \
                         api##MemcpyDeviceToDevice = planrun_device_device;                                           \
  constexpr int api##FuncAttributeMaxDynamicSharedMemorySize = 8;                                                     \
  inline planrun_error api##GetLastError() { return std::exchange(planrun_last_error, planrun_success); }             \
  inline planrun_error api##PeekAtLastError() { return planrun_last_error; }                                          \
  inline const char* api##GetErrorString(planrun_error error) { return planrun_error_text(error); }                   \
  inline const char* api##GetErrorName(planrun_error error) { return planrun_error_text(error); }                     \
  inline planrun_error api##DeviceSynchronize() { return planrun_success; }                                           \
  inline planrun_error api##SetDevice(int) { return planrun_success; }                                                \
  inline planrun_error api##GetDevice(int* device) { return *device = 0, planrun_success; }                           \
  inline planrun_error api##GetDeviceCount(int* count) { return *count = 1, planrun_success; }                        \
  inline planrun_error api##StreamCreate(planrun_stream* stream) { return *stream = nullptr, planrun_success; }       \
  inline planrun_error api##StreamSynchronize(planrun_stream) { return planrun_success; }                             \
  inline planrun_error api##StreamDestroy(planrun_stream) { return planrun_success; }                                 \
  inline planrun_error api##EventCreate(planrun_event* event, unsigned = 0) { return *event = nullptr, planrun_success; } \
  inline planrun_error api##EventRecord(planrun_event, planrun_stream = nullptr) { return planrun_success; }          \
  inline planrun_error api##EventSynchronize(planrun_event) { return planrun_success; }                               \
  inline planrun_error api##EventDestroy(planrun_event) { return planrun_success; }                                   \
  inline planrun_error api##EventElapsedTime(float* ms, planrun_event, planrun_event) {                               \
    return *ms = 0, planrun_success;                                                                                  \
  }                                                                                                                   \
  template <class Kernel>                                                                                             \
  inline planrun_error api##FuncSetAttribute(Kernel, int, int) { return planrun_success; }                            \
  template <class T>                                                                                                  \
  inline planrun_error api##Malloc(T** address, size_t bytes) { return planrun_allocate(address, bytes); }            \
  template <class T>                                                                                                  \
  inline planrun_error api##MallocManaged(T** address, size_t bytes, unsigned = 1) {                                  \
    return planrun_allocate(address, bytes);                                                                          \
  }                                                                                                                   \
  inline planrun_error api##Free(void* address) { return planrun_free(address); }                                     \
  inline planrun_error api##Memcpy(void* to, const void* from, size_t bytes, planrun_copy) {                          \
    return planrun_move(to, from, bytes);                                                                             \
  }                                                                                                                   \
  inline planrun_error api##MemcpyAsync(void* to, const void* from, size_t bytes, planrun_copy, planrun_stream = 0) { \
    return planrun_move(to, from, bytes);                                                                             \
  }                                                                                                                   \
  template <class T>                                                                                                  \
  inline planrun_error api##MemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,        \
                                           planrun_copy = planrun_host_device) {                                      \
    return planrun_move(reinterpret_cast<const char*>(&symbol) + offset, from, bytes);                                \
  }                                                                                                                   \
  inline planrun_error api##Memset(void* to, int byte, size_t bytes) { return planrun_set(to, byte, bytes); }         \
  inline planrun_error api##MemsetAsync(void* to, int byte, size_t bytes, planrun_stream = nullptr) {                 \
    return planrun_set(to, byte, bytes);                                                                              \
  }
PLANRUN_RUNTIME(cuda)
PLANRUN_RUNTIME(hip)
#define cudaStreamDefault 0  // a flag, which is often passed as a stream
#define hipStreamDefault 0
using cudaError = planrun_error;

// Each attribute is its own value. They agree with the device of extension_torch.h.
enum cudaDeviceAttr {
  cudaDevAttrComputeCapabilityMajor = 8,
  cudaDevAttrComputeCapabilityMinor = 0,
  cudaDevAttrMultiProcessorCount = 2,
  cudaDevAttrWarpSize = PLANRUN_LANES,
  cudaDevAttrMaxThreadsPerBlock = 1024,
  cudaDevAttrMaxSharedMemoryPerBlock = 48 << 10,
  cudaDevAttrMaxSharedMemoryPerBlockOptin = 64 << 10
};
inline planrun_error cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  return *value = attribute, planrun_success;
}
