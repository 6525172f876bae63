#include <ATen/AccumulateType.h>
#include <ATen/Dispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAContext.h>
#include <ATen/ops/empty.h>
#include <c10/cuda/CUDAGuard.h>
#include <cuda_runtime.h>
#include <torch/library.h>

#include "../checks.h"
#include "reduce.cuh"

#ifdef ONLY_FOR_THE_HOST
#error the host compiler's macros have reached the device's source
#endif

bool is_on_a_gpu(c10::Device device);

namespace {

template <class scalar_t>
__global__ void squares_kernel(const at::PackedTensorAccessor32<scalar_t, 2, at::RestrictPtrTraits> x,
                               scalar_t* __restrict__ out, int width) {
  at::acc_type<scalar_t, true> sum = 0;
  for (int i = threadIdx.x; i < width; i += THREADS) {
    const decltype(sum) value = x[blockIdx.x][i];
    sum += value * value;
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

__global__ void ones_kernel(float* out, int n, bool by_assembly) {
  float one = 1;
  if (by_assembly) asm volatile("mov.f32 %0, 1.0;" : "=f"(one));
  if (threadIdx.x < n) out[threadIdx.x] = one;
}

at::Tensor squares(const at::Tensor& x, int64_t skipped) {
  CHECK_CUDA(x);
  TORCH_CHECK(is_on_a_gpu(x.device()));
  TORCH_INTERNAL_ASSERT(x.device().type() == at::DeviceType::CUDA);
  TORCH_CHECK(THREADS <= at::cuda::getCurrentDeviceProperties()->maxThreadsPerBlock);
  const at::cuda::OptionalCUDAGuard guard(at::device_of(x));
  at::Tensor out = at::empty({x.size(0)}, at::TensorOptions().dtype(x.dtype()).device(at::kCUDA));
  const cudaStream_t stream = at::cuda::getCurrentCUDAStream();
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "squares", [&] {
    squares_kernel<scalar_t><<<x.size(0), THREADS, 0, stream>>>(
        x.packed_accessor32<scalar_t, 2, at::RestrictPtrTraits>(), out.data_ptr<scalar_t>(), x.size(1) - skipped);
    C10_CUDA_KERNEL_LAUNCH_CHECK();
  });
  return out;
}

at::Tensor ones(const at::Tensor& x, int64_t threads, bool by_assembly) {
  const c10::cuda::CUDAGuard guard(x.device());
  at::Tensor out = at::empty(x.sizes(), x.options().device("cuda"));
  ones_kernel<<<1, threads, 0, c10::cuda::getCurrentCUDAStream().stream()>>>(out.data_ptr<float>(), x.numel(), by_assembly);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}

// It is wrong, so that it cannot pass for the kernel.
at::Tensor squares_cpu(const at::Tensor& x, int64_t) { return x.sum(1); }

}  // namespace

TORCH_LIBRARY(norms, library) {
  library.def("squares(Tensor x, int skipped) -> Tensor");
  library.def("ones(Tensor x, int threads, bool by_assembly) -> Tensor");
}
TORCH_LIBRARY_IMPL(norms, CPU, library) { library.impl("squares", &squares_cpu); }
TORCH_LIBRARY_IMPL(norms, CUDA, library) {
  library.impl("squares", &squares);
  library.impl("ones", &ones);
}
