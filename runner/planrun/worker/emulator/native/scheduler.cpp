// Runs a grid on one OS thread, block after block. A GPU thread keeps a fiber only if it has to wait at a barrier.
// This file is compiled apart from the kernel, so that the system's headers and the kernel's names never meet.
#include "scheduler.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <ucontext.h>
#endif

constexpr int kMostThreads = 1024, kStackBytes = 1 << 20, kMostSharedBytes = 256 << 10, kSharedGuardBytes = 64 << 10;
constexpr int kMostSharedVariables = 256;

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;
alignas(128) static unsigned char shared_memory[kSharedGuardBytes + kMostSharedBytes + kSharedGuardBytes];
unsigned char* const planrun_shared = shared_memory + kSharedGuardBytes;

namespace {

void run_new_threads();

#ifdef _WIN32
using Fiber = void*;
Fiber scheduler;
void WINAPI fiber_main(void*) { run_new_threads(); }
bool become_scheduler() {
  scheduler = IsThreadAFiber() ? GetCurrentFiber() : ConvertThreadToFiberEx(nullptr, FIBER_FLAG_FLOAT_SWITCH);
  return scheduler != nullptr;
}
bool make_fiber(Fiber& fiber) {
  fiber = CreateFiberEx(0, kStackBytes, FIBER_FLAG_FLOAT_SWITCH, fiber_main, nullptr);
  return fiber != nullptr;
}
void switch_fiber(Fiber&, Fiber& to) { SwitchToFiber(to); }
#else
using Fiber = ucontext_t;
Fiber scheduler;
bool become_scheduler() { return true; }
bool make_fiber(Fiber& fiber) {
  getcontext(&fiber);
  fiber.uc_stack.ss_sp = malloc(kStackBytes);
  fiber.uc_stack.ss_size = kStackBytes;
  if (!fiber.uc_stack.ss_sp) return false;
  makecontext(&fiber, run_new_threads, 0);
  return true;
}
void switch_fiber(Fiber& from, Fiber& to) { swapcontext(&from, &to); }
#endif

enum State { kDone, kReady, kAtBlockBarrier, kAtWarpBarrier, kAtActiveBarrier, kStopped };
struct Thread {
  State state;
  int fiber;
  planrun_site site;
  planrun_lanes mask, lanes;
  unsigned long long offered;
  bool orders_memory;
};

void (*kernel)();  // null between launches
Fiber fibers[kMostThreads];
Thread threads[kMostThreads];
int order[kMostThreads];
unsigned long long exchanged[kMostThreads];
planrun_votes votes;
int thread_count, threads_started, fibers_made, current_thread, current_fiber;
const volatile void* shared_variables[kMostSharedVariables];  // the static ones that this block has declared
int shared_variable_count;
size_t static_shared_bytes;
planrun_fault fault;
char fault_text[1024];

// Keeps the first fault of a launch.
planrun_fault report(planrun_fault kind, const char* format, ...) {
  if (fault) return fault;
  va_list values;
  va_start(values, format);
  vsnprintf(fault_text, sizeof fault_text, format, values);
  va_end(values);
  return fault = kind;
}

}  // namespace

#ifdef PLANRUN_SANITIZE
#include "sanitizer.h"
#else
static void on_launch(size_t) {}
static void on_block_start() {}
static void on_block_end() {}
static void on_thread_runs() {}
static void on_thread_pauses() {}
static void on_block_barrier() {}
static void on_warp_barrier(int, planrun_lanes, bool) {}
#endif

namespace {

void enter(int thread) {
  current_thread = thread;
  const unsigned index = thread;
  threadIdx = {index % blockDim.x, index / blockDim.x % blockDim.y, index / blockDim.x / blockDim.y};
}

// Every fiber runs this: threads one after another, until one of them waits and so keeps the fiber.
void run_new_threads() {
  const int self = current_fiber;
  for (;; switch_fiber(fibers[self], scheduler)) {
    while (threads_started < thread_count) {
      const int thread = order[threads_started++];
      threads[thread].fiber = self;
      enter(thread);
      on_thread_runs();
      kernel();
      on_thread_pauses();
      threads[thread].state = kDone;
    }
  }
}

Thread& wait_at(State barrier, planrun_site site, planrun_lanes mask, unsigned long long offered) {
  on_thread_pauses();
  Thread& self = threads[current_thread];
  self.state = barrier;
  self.site = site;
  self.mask = mask;
  self.offered = offered;
  switch_fiber(fibers[self.fiber], scheduler);
  on_thread_runs();
  return self;
}

// As on a GPU, a thread that has returned holds up no barrier.
bool release_block() {
  planrun_votes count = {0, 0};
  int first = -1;  // the first waiting thread whose site is known
  for (int i = 0; i < thread_count; ++i) {
    if (threads[i].state == kDone) continue;
    if (threads[i].state != kAtBlockBarrier) return false;
    ++count.threads;
    count.in_favour += int(threads[i].offered);
    if (threads[i].site.number < 0) continue;
    if (first < 0) first = i;
    const planrun_site one = threads[first].site, other = threads[i].site;
    if (one.line == other.line && one.number == other.number) continue;
    report(planrun_kernel_fault,
           "a divergent barrier: thread %d waits at the __syncthreads at %s:%d, and thread %d at another, at %s:%d",
           first, one.file, one.line, i, other.file, other.line);
    return false;
  }
  for (int i = 0; i < thread_count; ++i)
    if (threads[i].state == kAtBlockBarrier) threads[i].state = kReady;
  votes = count;
  on_block_barrier();
  return count.threads > 0;
}

// Resumes the `arrived` lanes of the warp that starts at thread `first`. Those in `mask` exchange their values.
void release_lanes(int first, planrun_lanes arrived, planrun_lanes mask, bool orders_memory) {
  on_warp_barrier(first, arrived & mask, orders_memory);
  for (int lane = 0; lane < warpSize; ++lane) {
    if (!(arrived >> lane & 1)) continue;
    Thread& thread = threads[first + lane];
    exchanged[first + lane] = thread.offered;
    thread.lanes = arrived & mask;
    thread.state = kReady;
  }
}

bool release_masked(int first, int width) {
  const Thread* const warp = threads + first;
  bool released = false;
  for (int lane = 0; lane < width; ++lane) {
    if (warp[lane].state != kAtWarpBarrier) continue;
    const planrun_lanes mask = warp[lane].mask;
    planrun_lanes arrived = 0, missing = 0;
    for (int other = 0; other < width; ++other) {
      const bool is_here = warp[other].state == kAtWarpBarrier && warp[other].mask == mask;
      if (warp[other].state != kDone) (is_here ? arrived : missing) |= 1ull << other;
    }
    if (missing & mask) continue;
    released = true;
    release_lanes(first, arrived, mask, warp[lane].orders_memory);
  }
  return released;
}

// The lanes at the earliest line go first, so that those in a branch catch up with those that skipped it.
bool release_active(int first, int width) {
  const Thread* const warp = threads + first;
  planrun_lanes arrived = 0;
  int line = 0;
  for (int lane = 0; lane < width; ++lane) {
    if (warp[lane].state != kAtActiveBarrier) continue;
    if (!arrived || warp[lane].site.line < line) {
      arrived = 0;
      line = warp[lane].site.line;
    }
    if (warp[lane].site.line == line) arrived |= 1ull << lane;
  }
  if (arrived) release_lanes(first, arrived, arrived, false);
  return arrived != 0;
}

bool release_warp(int first) {
  const int width = thread_count - first < warpSize ? thread_count - first : warpSize;
  return release_masked(first, width) || release_active(first, width);
}

planrun_fault run_block() {
  threads_started = shared_variable_count = 0;
  static_shared_bytes = 0;
  on_block_start();
  for (current_fiber = 0; threads_started < thread_count && !fault; ++current_fiber) {
    if (current_fiber == fibers_made && !make_fiber(fibers[fibers_made++]))
      return report(planrun_emulator_fault, "no memory is left for the threads' stacks");
    switch_fiber(scheduler, fibers[current_fiber]);
  }
  while (!fault) {
    bool released = false;
    for (int first = 0; first < thread_count; first += warpSize) released |= release_warp(first);
    if (!released && !release_block()) break;
    for (int i = 0; i < thread_count && !fault; ++i) {
      if (threads[order[i]].state != kReady) continue;
      enter(order[i]);
      switch_fiber(scheduler, fibers[threads[order[i]].fiber]);
    }
  }
  on_block_end();
  for (int i = 0; i < thread_count; ++i) {
    if (threads[i].state == kDone) continue;
    fibers_made = 0;  // they are stuck in the kernel, and of no use to a later launch
    return report(planrun_kernel_fault, "the threads of a block wait for one another for ever, at different barriers");
  }
  return fault;
}

// In index order, a thread would always see what the one before it wrote, and a missing barrier would go unnoticed.
void shuffle_threads() {
  unsigned random = 1;
  for (int i = 0; i < thread_count; ++i) {
    random = random * 1664525u + 1013904223u;
    const int other = i ? (random >> 8) % i : 0;
    order[i] = order[other];
    order[other] = i;
  }
}

unsigned char shared_guard(int index) { return static_cast<unsigned char>(0x42 + index % 3); }

planrun_fault run_blocks(size_t shared_bytes) {
  thread_count = blockDim.x * blockDim.y * blockDim.z;
  shuffle_threads();
  on_launch(shared_bytes);
  for (int i = 0; i < kSharedGuardBytes; ++i) planrun_shared[shared_bytes + i] = shared_guard(i);
  for (unsigned z = 0; z < gridDim.z; ++z)
    for (unsigned y = 0; y < gridDim.y; ++y)
      for (unsigned x = 0; x < gridDim.x; ++x) {
        blockIdx = {x, y, z};
        memset(planrun_shared, 0xFF, shared_bytes);  // NaN, for whoever reads before writing
        if (run_block()) return fault;
      }
  for (int i = 0; i < kSharedGuardBytes; ++i)
    if (planrun_shared[shared_bytes + i] != shared_guard(i))
      return report(planrun_kernel_fault,
                    shared_variable_count  // static arrays may lie just before the guard too
                        ? "a write went past the end of a static __shared__ array, or of `shared_mem`"
                        : "a write went past the end of dynamic shared memory; is `shared_mem` large enough?");
  return planrun_no_fault;
}

bool is_within_limits(const unsigned* sizes) {
  const unsigned largest[] = {0x7FFFFFFF, 65535, 65535, kMostThreads, kMostThreads, 64};
  for (int i = 0; i < 6; ++i)
    if (sizes[i] < 1 || sizes[i] > largest[i]) return false;
  return sizes[3] * sizes[4] * sizes[5] <= kMostThreads;
}

planrun_exchange exchange_of(const Thread& self) {
  return {self.lanes, current_thread % warpSize, exchanged + current_thread / warpSize * warpSize};
}

}  // namespace

bool planrun_declare_shared(const volatile void* address, size_t bytes) {
  if (!kernel) return false;  // a declaration outside any function belongs to no kernel in particular
  for (int i = 0; i < shared_variable_count; ++i)
    if (shared_variables[i] == address) return false;
  if (shared_variable_count == kMostSharedVariables) return false;
  shared_variables[shared_variable_count++] = address;
  memset(const_cast<void*>(address), 0xFF, bytes);
  static_shared_bytes += bytes;
  if (static_shared_bytes > PLANRUN_MOST_STATIC_SHARED)
    report(planrun_kernel_fault, "the kernel uses too much static shared memory: %llu bytes, where a block may have %d",
           static_cast<unsigned long long>(static_shared_bytes), PLANRUN_MOST_STATIC_SHARED);
  return true;
}

planrun_votes planrun_block_barrier(bool vote, planrun_site site) {
  wait_at(kAtBlockBarrier, site, 0, vote);
  return votes;
}

planrun_exchange planrun_warp_barrier(planrun_lanes mask, unsigned long long value, bool orders_memory) {
  threads[current_thread].orders_memory = orders_memory;
  return exchange_of(wait_at(kAtWarpBarrier, {}, mask & ~0ull >> (64 - warpSize), value));
}

planrun_exchange planrun_active_barrier(int line, unsigned long long value) {
  return exchange_of(wait_at(kAtActiveBarrier, {"", line, -1}, 0, value));
}

void planrun_cannot_emulate(const char* feature) {
  report(planrun_emulator_fault, "the cpu backend cannot emulate %s", feature);
  wait_at(kStopped, {}, 0, 0);
}

const char* planrun_fault_text() { return fault_text; }

planrun_fault planrun_run_grid(const unsigned* sizes, size_t shared_bytes, void (*thread)()) {
  if (kernel) planrun_cannot_emulate("a launch from a kernel");
  fault = planrun_no_fault;
  if (!is_within_limits(sizes))
    return report(planrun_refused, "a grid of [%u, %u, %u] blocks of [%u, %u, %u] threads is beyond CUDA's limits",
                  sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5]);
  if (shared_bytes > kMostSharedBytes)
    return report(planrun_refused, "no GPU gives a block %llu bytes of shared memory",
                  static_cast<unsigned long long>(shared_bytes));
  if (!become_scheduler()) return report(planrun_emulator_fault, "no memory is left for the threads' stacks");
  gridDim = dim3(sizes[0], sizes[1], sizes[2]);
  blockDim = dim3(sizes[3], sizes[4], sizes[5]);
  kernel = thread;
  run_blocks(shared_bytes);
  kernel = nullptr;
  return fault;
}
