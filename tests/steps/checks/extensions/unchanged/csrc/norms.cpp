// The schemas, and code for the CPU, which is wrong so that it cannot pass for the kernel.
#include <ATen/core/Tensor.h>
#include <torch/library.h>

#ifdef THREADS
#error nvcc's macros have reached the host's source
#endif

static at::Tensor squares_cpu(const at::Tensor& x, int64_t) { return x.sum(1); }

TORCH_LIBRARY(norms, library) {
  library.def("squares(Tensor x, int skipped) -> Tensor");
  library.def("ones(Tensor x, int threads, bool by_assembly) -> Tensor");
}
TORCH_LIBRARY_IMPL(norms, CPU, library) { library.impl("squares", &squares_cpu); }
