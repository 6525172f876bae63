// What a kernel compiled for the CPU needs from scheduler.cpp.
#pragma once

#include <stddef.h>

// Both files must be compiled with the same values.
#ifndef PLANRUN_LANES
#define PLANRUN_LANES 32
#endif
#ifndef PLANRUN_MOST_STATIC_SHARED
#define PLANRUN_MOST_STATIC_SHARED (160 << 10)  // the most of any GPU
#endif

struct uint3 {
  unsigned x, y, z;
};
struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 index) : x(index.x), y(index.y), z(index.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;
constexpr int warpSize = PLANRUN_LANES;
extern unsigned char* const planrun_shared;

enum planrun_fault {  // as in emulator/kernel.py
  planrun_no_fault,
  planrun_kernel_fault,
  planrun_emulator_fault,
  planrun_refused  // a GPU would not start this launch
};
// Runs `thread` for each thread of the grid. `sizes` is the grid's x, y and z, then the block's.
planrun_fault planrun_run_grid(const unsigned* sizes, size_t shared_bytes, void (*thread)());
// Describes the last fault.
const char* planrun_fault_text();

// Ends the launch, from one of its threads, because the emulator lacks this feature.
void planrun_cannot_emulate(const char* feature);

// Registers a static __shared__ variable. A thread calls it each time that it passes the declaration.
bool planrun_declare_shared(const volatile void* address, size_t bytes);

enum planrun_access { planrun_read, planrun_write, planrun_volatile_read, planrun_store, planrun_update, planrun_swap };
#ifdef PLANRUN_SANITIZE
// A red zone after a shared variable: any access to it is out of bounds.
struct alignas(128) planrun_gap {
  char bytes[16 << 10];
};
bool planrun_watch_shared(const char* name, const volatile void* start, size_t bytes, planrun_gap& gap);
bool planrun_watch_gap(planrun_gap& gap);
// During its lifetime, all that the thread does counts as one atomic access.
struct planrun_atomic {
  planrun_atomic(const volatile void* address, size_t bytes, planrun_access kind);
  ~planrun_atomic();
  bool was_watching;
};
void planrun_fence(bool is_for_block);
#else
struct planrun_atomic {
  planrun_atomic(const volatile void*, size_t, planrun_access) {}
};
inline void planrun_fence(bool) {}
#endif

struct planrun_site {
  const char* file;
  int line;
  int number;  // tells apart two barriers on one line; negative if the source line is unknown
};
struct planrun_votes {
  int threads, in_favour;
};
// Waits for the rest of the block.
planrun_votes planrun_block_barrier(bool vote, planrun_site site);

using planrun_lanes = unsigned long long;  // a bit for each
struct planrun_exchange {
  planrun_lanes lanes;               // those that took part
  int lane;                          // the caller's
  const unsigned long long* values;  // by lane; good until the caller next waits
};
// Waits for the lanes of the warp that are in `mask`. A shuffle or a vote waits too, but does not order memory.
planrun_exchange planrun_warp_barrier(planrun_lanes mask, unsigned long long value, bool orders_memory = false);
// Waits for the lanes of the warp that come to this line, as in the operations that have no mask.
planrun_exchange planrun_active_barrier(int line, unsigned long long value);
