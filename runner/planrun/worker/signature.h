// Is appended to a kernel's source, and reports the parameters of PLANRUN_KERNEL to signature.py.
// NVRTC and hipRTC have no standard library, and the source may have defined any ordinary name as a macro.

struct __half;
#if defined(__HIP__) || defined(__HIPCC_RTC__)
struct __hip_bfloat16;
#define PLANRUN_BFLOAT16 __hip_bfloat16
#else
struct __nv_bfloat16;
#define PLANRUN_BFLOAT16 __nv_bfloat16
#endif
namespace c10 {
struct Half;
struct BFloat16;
}  // namespace c10

template <int planrun_k, int planrun_s>
struct planrun_row {
  enum { planrun_kind = planrun_k, planrun_size = planrun_s, planrun_const = 0, planrun_pointer = 0 };
};

template <class planrun_t, bool = __is_enum(planrun_t)>
struct planrun_type : planrun_row<0, sizeof(planrun_t)> {};
template <class planrun_t>
struct planrun_type<planrun_t, true> : planrun_type<__underlying_type(planrun_t)> {};

#define PLANRUN_TYPE(type, kind, size) \
  template <>                          \
  struct planrun_type<type, false> : planrun_row<kind, size> {};
#define PLANRUN_INTEGER(type) PLANRUN_TYPE(signed type, 1, sizeof(type)) PLANRUN_TYPE(unsigned type, 2, sizeof(type))
PLANRUN_INTEGER(char)
PLANRUN_INTEGER(short)
PLANRUN_INTEGER(int)
PLANRUN_INTEGER(long)
PLANRUN_INTEGER(long long)
PLANRUN_TYPE(char, (char(-1) < 0 ? 1 : 2), 1)
PLANRUN_TYPE(float, 3, 4)
PLANRUN_TYPE(double, 3, 8)
PLANRUN_TYPE(bool, 4, 1)
PLANRUN_TYPE(void, 5, 1)
PLANRUN_TYPE(__half, 6, 2)
PLANRUN_TYPE(PLANRUN_BFLOAT16, 7, 2)
PLANRUN_TYPE(c10::Half, 6, 2)
PLANRUN_TYPE(c10::BFloat16, 7, 2)

template <class planrun_t>
struct planrun_target : planrun_type<planrun_t> {};
template <class planrun_t>
struct planrun_target<volatile planrun_t> : planrun_type<planrun_t> {};
template <class planrun_t>
struct planrun_target<const planrun_t> : planrun_type<planrun_t> {
  enum { planrun_const = 1 };
};
template <class planrun_t>
struct planrun_target<const volatile planrun_t> : planrun_target<const planrun_t> {};

template <class planrun_t>
struct planrun_parameter : planrun_type<planrun_t> {};
template <class planrun_t>
struct planrun_parameter<planrun_t*> : planrun_target<planrun_t> {
  enum { planrun_pointer = 1 };
};

template <class planrun_t>
__device__ int planrun_describe(long long* planrun_out) {
  const long long planrun_index = planrun_out[0]++;
  planrun_out += 3 + 4 * planrun_index;
  planrun_out[0] = planrun_t::planrun_kind;
  planrun_out[1] = planrun_t::planrun_size;
  planrun_out[2] = planrun_t::planrun_const;
  planrun_out[3] = planrun_t::planrun_pointer;
  return 0;
}

template <class... planrun_ts>
__device__ void planrun_describe_all(void (*)(planrun_ts...), long long* planrun_out) {
  const int planrun_in_order[] = {0, planrun_describe<planrun_parameter<planrun_ts>>(planrun_out)...};
  (void)planrun_in_order;
}

typedef decltype(&PLANRUN_KERNEL) planrun_kernel_type;

#ifdef PLANRUN_HAS_DEFAULTS
template <int planrun_i, class planrun_t>
struct planrun_nth;
template <int planrun_i, class planrun_t, class... planrun_ts>
struct planrun_nth<planrun_i, void (*)(planrun_t, planrun_ts...)> : planrun_nth<planrun_i - 1, void (*)(planrun_ts...)> {};
template <class planrun_t, class... planrun_ts>
struct planrun_nth<0, void (*)(planrun_t, planrun_ts...)> {
  typedef planrun_t planrun_is;
};

// Counts the default arguments, and writes each in its parameter's type.
struct planrun_defaults {
  long long *planrun_count, *planrun_next;
  template <int planrun_i>
  __device__ void planrun_add(typename planrun_nth<planrun_i, planrun_kernel_type>::planrun_is planrun_value) {
    for (unsigned planrun_at = 0; planrun_at < sizeof planrun_value; ++planrun_at)
      ((char*)planrun_next)[planrun_at] = ((const char*)&planrun_value)[planrun_at];
    planrun_next += (sizeof planrun_value + 7) / 8;
    ++*planrun_count;
  }
};
__device__ void planrun_add_defaults(planrun_defaults);  // emulator/defaults.py writes it
#endif

// The echo proves that a scalar arrives bit for bit.
extern "C" __global__ void planrun_signature(long long* planrun_out, long long planrun_echo) {
  planrun_describe_all(planrun_kernel_type(), planrun_out);
  planrun_out[1] = planrun_echo;
#ifdef PLANRUN_HAS_DEFAULTS
  planrun_add_defaults({planrun_out + 2, planrun_out + 3 + 4 * planrun_out[0]});
#endif
}
