// The functions that emulator/kernel.py calls. It is included after worker/signature.h.
#ifdef _WIN32
#define PLANRUN_EXPORT extern "C" __declspec(dllexport)
#else
#define PLANRUN_EXPORT extern "C" __attribute__((visibility("default")))
#endif

static const unsigned long long* planrun_slots;  // an argument's bytes are at the start of its slot

template <class... planrun_ts, size_t... planrun_is>
static void planrun_unpack(void (*planrun_kernel)(planrun_ts...), std::index_sequence<planrun_is...>) {
  planrun_kernel(planrun_cast<planrun_ts>(planrun_slots[planrun_is])...);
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
