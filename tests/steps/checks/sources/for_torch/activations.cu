// An extension's file, with its launchers and its bindings.
#include <ATen/AccumulateType.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

#include <cub/cub.cuh>

#define ON_DEVICE __device__ __forceinline__
#define REQUIRE_GPU(x) TORCH_CHECK(x.is_cuda(), #x " must be on the GPU")
using torch::Tensor;

Tensor declared_elsewhere(Tensor x);

namespace ops {

template <class T>
ON_DEVICE T twice(T x) { return x + x; }
template <>
ON_DEVICE at::BFloat16 twice(at::BFloat16 x) { return __hadd(__nv_bfloat16(x), __nv_bfloat16(x)); }

template <class T>
struct __align__(sizeof(T) * 2) Two { T first, second; };

template <class T, T (*Activate)(T)>
__global__ void activate(const T* x, T* y, T shift) {
  const Two<T> two = reinterpret_cast<const Two<T>*>(x)[threadIdx.x];
  y[2 * threadIdx.x] = Activate(two.first) + shift;
  y[2 * threadIdx.x + 1] = Activate(two.second) + shift;
}

template <class T>
__global__ void row_sums(const T* x, float* sums, int width) {
  using Sum = cub::BlockReduce<at::acc_type<T, true>, 64>;
  __shared__ typename Sum::TempStorage storage;
  const float total = Sum(storage).Sum(threadIdx.x < width ? float(x[blockIdx.x * width + threadIdx.x]) : 9.0f, width);
  if (threadIdx.x == 0) sums[blockIdx.x] = total;
}

Tensor doubled(Tensor x) {
  REQUIRE_GPU(x);
  const c10::cuda::CUDAGuard guard(x.device());
  Tensor y = torch::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "doubled", [&] {
    activate<scalar_t, twice<scalar_t>>
        <<<1, x.numel() / 2, 0, at::cuda::getCurrentCUDAStream()>>>(x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), 0);
  });
  return y;
}

}  // namespace ops

TORCH_LIBRARY(activations, library) { library.def("doubled", &ops::doubled); }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("doubled", &ops::doubled); }
