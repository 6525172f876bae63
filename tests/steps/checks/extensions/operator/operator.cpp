// A library of operators that is no Python module.
#include <torch/library.h>

static int64_t triple(int64_t n) { return 3 * n; }

TORCH_LIBRARY(operator_only, library) { library.def("triple(int n) -> int", &triple); }
