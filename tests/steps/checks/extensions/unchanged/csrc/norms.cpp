// Code for the host. It keeps to a small header, since each of torch's large ones takes seconds to compile.
#include <c10/core/Device.h>

#ifdef THREADS
#error nvcc's macros have reached the host's source
#endif

bool is_on_a_gpu(c10::Device device) { return device.is_cuda(); }
