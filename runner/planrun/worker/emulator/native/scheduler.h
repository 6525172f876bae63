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

enum planrun_fault {  // as in kernel_on_cpu.py
  planrun_no_fault,
  planrun_kernel_fault,
  planrun_emulator_fault,
  planrun_refused  // a GPU would not start this launch
};
// Runs `thread` for each thread of the grid, whose sizes are followed by the block's.
planrun_fault planrun_run_grid(const unsigned* sizes, size_t shared_bytes, void (*thread)());
// Says what the last fault was.
const char* planrun_fault_text();

// Ends the launch, from one of its threads, for want of this feature.
void planrun_cannot_emulate(const char* feature);

// Tells of a static __shared__ variable, each time that a thread passes its declaration.
bool planrun_declare_shared(const volatile void* address, size_t bytes);

enum planrun_access { planrun_read, planrun_write, planrun_volatile_read, planrun_store, planrun_update, planrun_swap };
#ifdef PLANRUN_SANITIZE
// Lies after a shared variable, and belongs to nobody.
struct alignas(128) planrun_gap {
  char bytes[16 << 10];
};
bool planrun_watch_shared(const char* name, const volatile void* start, size_t bytes, planrun_gap& gap);
bool planrun_watch_gap(planrun_gap& gap);
// While one lives, what the thread does is one atomic access.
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
  int number;  // tells apart two on one line; negative where the source has many ways to one site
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
// Waits for the lanes of the warp that are in `mask`. A shuffle or a vote does that too, and orders no memory.
planrun_exchange planrun_warp_barrier(planrun_lanes mask, unsigned long long value, bool orders_memory = false);
// Waits for the lanes of the warp that come to this line, as in the operations that have no mask.
planrun_exchange planrun_active_barrier(int line, unsigned long long value);
