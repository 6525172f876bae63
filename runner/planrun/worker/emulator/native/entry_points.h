// The functions that emulator/kernel.py calls. It is included after worker/signature.h.
#ifdef _WIN32
#define PLANRUN_EXPORT extern "C" __declspec(dllexport)
#else
#define PLANRUN_EXPORT extern "C" __attribute__((visibility("default")))
#endif

static const unsigned long long* planrun_slots;  // each argument's bytes start at a slot of their own

// A struct may need more alignment than a slot has, and may have no default constructor.
template <class planrun_t>
static planrun_t planrun_argument(size_t planrun_slot) {
  alignas(planrun_t) char planrun_bytes[sizeof(planrun_t)];
  memcpy(planrun_bytes, planrun_slots + planrun_slot, sizeof planrun_bytes);
  return *reinterpret_cast<planrun_t*>(planrun_bytes);
}

template <class... planrun_ts>
constexpr size_t planrun_slots_before(size_t planrun_index) {
  size_t planrun_at = 0, planrun_sum = 0;
  ((planrun_sum += planrun_at++ < planrun_index ? (sizeof(planrun_ts) + 7) / 8 : 0), ...);
  return planrun_sum;
}

template <class... planrun_ts, size_t... planrun_is>
static void planrun_unpack(void (*planrun_kernel)(planrun_ts...), std::index_sequence<planrun_is...>) {
  planrun_kernel(
      planrun_argument<planrun_ts>(std::integral_constant<size_t, planrun_slots_before<planrun_ts...>(planrun_is)>::value)...);
}

template <class... planrun_ts>
static void planrun_call(void (*planrun_kernel)(planrun_ts...)) {
  planrun_unpack(planrun_kernel, std::index_sequence_for<planrun_ts...>());
}

PLANRUN_EXPORT void planrun_report(long long* planrun_out) { planrun_signature(planrun_out, 0); }

PLANRUN_EXPORT const char* planrun_why() { return planrun_fault_text(); }

PLANRUN_EXPORT int planrun_launch(const unsigned* planrun_sizes, size_t planrun_bytes,
                                  unsigned long long* planrun_values) {
  planrun_slots = planrun_values;
  return planrun_run_grid(planrun_sizes, planrun_bytes, [] { planrun_call(&PLANRUN_KERNEL); });
}
