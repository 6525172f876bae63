// An extension's scheduler. It also records for emulator/extension.py how many kernels ran, and whether one met a limit.
#define planrun_run_grid planrun_run_grid_unseen
#include "scheduler.cpp"
#undef planrun_run_grid

#ifdef _WIN32
#define PLANRUN_EXPORT extern "C" __declspec(dllexport)
#else
#define PLANRUN_EXPORT extern "C" __attribute__((visibility("default")))
#endif

static int planrun_launched;
static bool planrun_met_a_limit;

planrun_fault planrun_run_grid(const unsigned* sizes, size_t shared_bytes, void (*thread)()) {
  const planrun_fault ending = planrun_run_grid_unseen(sizes, shared_bytes, thread);
  ++planrun_launched;
  planrun_met_a_limit = ending == planrun_emulator_fault;
  return ending;
}

PLANRUN_EXPORT int planrun_launches() { return planrun_launched; }

// Returns the feature that the last launch needed and the emulator lacks, if any.
PLANRUN_EXPORT const char* planrun_limit() { return planrun_met_a_limit ? planrun_fault_text() : nullptr; }
