// Stands in for torch's headers of tensors and bindings in a `kernel`'s source, on the emulator and on a GPU. It has what
// device code takes from them, and compiles in a second.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <c10/macros/Macros.h>
#include <c10/util/BFloat16.h>
#include <c10/util/Float8_e4m3fn.h>
#include <c10/util/Float8_e4m3fnuz.h>
#include <c10/util/Float8_e5m2.h>
#include <c10/util/Float8_e5m2fnuz.h>
#include <c10/util/Half.h>

#ifdef PLANRUN_LANES  // on the emulator, which lacks the Thrust that torch's complex numbers would ask for
#pragma push_macro("__CUDACC__")
#pragma push_macro("__HIPCC__")
#undef __CUDACC__
#undef __HIPCC__
#include <c10/util/complex.h>
#pragma pop_macro("__CUDACC__")
#pragma pop_macro("__HIPCC__")
#include "torch_atomics.h"
#endif
#include <c10/util/BFloat16-math.h>

// What torch builds for AMD sees USE_ROCM. The headers above would need hipcc for that.
#if defined(PLANRUN_LANES) && defined(__HIP_PLATFORM_AMD__)
#define USE_ROCM 1
#undef C10_WARP_SIZE
#define C10_WARP_SIZE PLANRUN_LANES
#endif

namespace torch {
using namespace at;
}
