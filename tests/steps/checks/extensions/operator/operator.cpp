// A library of operators that is no Python module. torch's stable interface compiles in a fraction of the time.
#include <torch/csrc/stable/library.h>

static void triple(StableIValue* stack, uint64_t, uint64_t) { stack[0] *= 3; }

STABLE_TORCH_LIBRARY(operator_only, library) { library.def("triple(int n) -> int"); }
STABLE_TORCH_LIBRARY_IMPL(operator_only, CompositeExplicitAutograd, library) { library.impl("triple", &triple); }
