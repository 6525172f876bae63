// Checks each memory access of a kernel. scheduler.cpp includes it if PLANRUN_SANITIZE is defined.
//
// The kernel is compiled with -fsanitize=thread,alignment,bounds, and this implements the hooks that those insert.
// The sanitizers' own runtimes will not do: they would see one shared memory for all blocks, already initialized.

extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], _end[];  // the ends of this library

namespace {

bool is_watching;  // the kernel's own code is running

void stop_thread() {
  is_watching = false;
  threads[current_thread].state = kStopped;
  switch_fiber(fibers[threads[current_thread].fiber], scheduler);
}

template <class T>
T* zeroed(size_t count) {
  T* const memory = static_cast<T*>(calloc(count + 1, sizeof(T)));
  if (memory) return memory;
  report(planrun_emulator_fault, "no memory is left to keep track of the kernel's accesses");
  stop_thread();
  abort();
}

struct Text {
  char chars[800];
};
__attribute__((format(printf, 1, 2))) Text text(const char* format, ...) {
  Text made;
  va_list values;
  va_start(values, format);
  vsnprintf(made.chars, sizeof made.chars, format, values);
  va_end(values);
  return made;
}

// Places in the code. Each is an address with its call stack, since the user's line may be in a caller.

constexpr unsigned kMostPlaces = 1 << 16;
struct Place {
  const void* address;
  unsigned caller;
} places[kMostPlaces];
unsigned place_count;
unsigned calls[kMostThreads], calls_too_deep[kMostThreads];

// Returns the number of a place, or 0 once the table is full.
unsigned place_of(const void* address) {
  const unsigned caller = calls[current_thread];
  for (unsigned at = (uintptr_t(address) * 2654435761u + caller * 40503u) % kMostPlaces;; at = (at + 1) % kMostPlaces) {
    if (!at) continue;
    if (places[at].address == address && places[at].caller == caller) return at;
    if (places[at].address) continue;
    if (place_count > kMostPlaces / 2) return 0;
    ++place_count;
    places[at] = {address, caller};
    return at;
  }
}

// Returns the offsets of a place and its callers, which checks/sanitize.py turns into a line.
Text show_place(unsigned place) {
  Text shown = {};
  for (int depth = 0; place && depth < 16; place = places[place].caller, ++depth)
    shown = text("%s %tx", shown.chars, static_cast<const char*>(places[place].address) - __ehdr_start - 1);
  return text("<@%s>", shown.chars);
}

// Happens-before

struct Access {
  unsigned time;  // 0 if there was none
  unsigned block;
  unsigned short place, thread : 12, kind : 3, is_global_read : 1;
};

// A node in the graph of fences: the accesses that a fence publishes, and the releases that its thread had acquired.
// A node with no time only joins two others.
struct Release {
  unsigned time, warp_time, block_time, block;
  int thread;
  bool is_for_block;
  unsigned earlier[2], last_search;
};

// A logical clock, which ticks at each barrier and fence.
unsigned now = 1, block_number, block_start, block_time;
using LaneTimes = unsigned[kMostThreads][warpSize];  // [t][l]: what lane l did before this time happens before thread t
LaneTimes synced, met;                               // `synced` counts only __syncwarp; `met` also shuffles and votes
unsigned acquired[kMostThreads], fenced[kMostThreads];  // by thread: the releases it has seen, and can pass on
Release* releases;
unsigned *unsearched, release_count = 1, release_room, search_count;

unsigned add_release(const Release& release) {
  if (release_count >= release_room) {
    Release* const old = releases;
    releases = zeroed<Release>(release_room = 2 * release_count + 1024);
    if (old) memcpy(releases, old, release_count * sizeof *old);
    free(old);
    free(unsearched);
    unsearched = zeroed<unsigned>(2 * release_room);
  }
  releases[release_count] = release;
  return release_count++;
}

unsigned join(unsigned one, unsigned other) {
  if (!one || !other || one == other) return one ? one : other;
  return add_release({0, 0, 0, 0, 0, false, {one, other}, 0});
}

bool is_same_warp(int thread, int other) { return thread / warpSize == other / warpSize; }

bool covers(const Release& release, const Access& access) {
  if (access.block != release.block || (release.is_for_block && release.block != block_number)) return false;
  if (access.thread == release.thread) return access.time < release.time;
  return access.time < release.block_time ||
         (is_same_warp(access.thread, release.thread) && access.time < release.warp_time);
}

bool is_before_a_barrier(const Access& access) {
  if (!access.time) return true;
  if (access.block != block_number) return false;
  if (access.thread == current_thread || access.time < block_time) return true;
  // A vote or shuffle orders a read of global memory before a write, as in an in-place compaction. In shared
  // memory, racecheck demands a __syncwarp, and so does this.
  const LaneTimes& times = access.is_global_read ? met : synced;
  return is_same_warp(access.thread, current_thread) && access.time < times[current_thread][access.thread % warpSize];
}

bool is_before_a_fence(const Access& access) {
  static unsigned last_start, last_found;  // a cache, since a thread often reads many results of one other thread
  const unsigned start = acquired[current_thread];
  if (!start) return false;
  if (start == last_start && covers(releases[last_found], access)) return true;
  ++search_count;
  unsearched[0] = start;
  for (size_t left = 1; left;) {
    const unsigned at = unsearched[--left];
    if (!at || releases[at].last_search == search_count) continue;
    releases[at].last_search = search_count;
    if (covers(releases[at], access)) return last_start = start, last_found = at, true;
    for (const unsigned earlier : releases[at].earlier) unsearched[left++] = earlier;
  }
  return false;
}

// Gives each of these threads the releases that any of them has.
template <class Chosen>
void share(unsigned* by_thread, int first, int count, Chosen is_chosen) {
  unsigned all = 0, last = 0;
  for (int i = 0; i < count; ++i)
    if (is_chosen(i) && by_thread[first + i] != last) all = join(all, last = by_thread[first + i]);
  for (int i = 0; all && i < count; ++i)
    if (is_chosen(i)) by_thread[first + i] = all;
}

// Memory

struct Cell {
  Access write;      // the last write that was not atomic
  Access others[2];  // two accesses since then, from different warps or blocks if possible
  unsigned released;
};
enum Space { kGlobal, kShared, kGap, kUnwatched };
struct Region {
  Space space;
  const char* name;
  uintptr_t start;
  size_t bytes, element_bytes;
  size_t grain;  // the bytes of a cell
  Cell* cells;
};
constexpr int kMostRegions = 4096 + 2 * kMostSharedVariables;
constexpr size_t kNearBytes = 1 << 28;
Region regions[kMostRegions], library;
int region_count;

void add_region(Space space, const char* name, const volatile void* start, size_t bytes, size_t element_bytes = 0) {
  for (int i = 0; i < region_count; ++i)
    if (regions[i].start == uintptr_t(start) && regions[i].space == space) return;
  if (region_count < kMostRegions) regions[region_count++] = {space, name, uintptr_t(start), bytes, element_bytes, 4};
}

bool holds(const Region& region, uintptr_t address) { return address - region.start < region.bytes; }

Region* region_at(uintptr_t address) {
  Region* otherwise = holds(library, address) ? &library : nullptr;
  for (Region* each = regions; each < regions + region_count; ++each) {
    if (!holds(*each, address)) continue;
    if (each->space != kGap) return each;
    otherwise = nullptr;
  }
  return otherwise;
}

const Region* region_near(uintptr_t address) {
  const Region* nearest = nullptr;
  const bool is_shared = holds(library, address);
  size_t least = kNearBytes;
  for (const Region* each = regions; each < regions + region_count; ++each) {
    if (each->space != (is_shared ? kShared : kGlobal)) continue;
    const size_t distance = address < each->start ? each->start - address
                            : holds(*each, address) ? 0
                                                    : address - each->start - each->bytes;
    if (distance < least) least = distance, nearest = each;
  }
  return nearest;
}

// Makes the cells small enough for this access.
void fit_cells(Region& region, size_t offset, size_t bytes) {
  size_t grain = region.grain;
  while ((offset | bytes) & (grain - 1)) grain /= 2;
  if (region.cells && grain == region.grain) return;
  Cell* const cells = zeroed<Cell>(region.bytes / grain);
  for (size_t i = 0; region.cells && i < region.bytes / grain; ++i) {
    const Cell& old = region.cells[i * grain / region.grain];
    if (old.write.time || old.others[0].time) cells[i] = old;
  }
  free(region.cells);
  region.cells = cells;
  region.grain = grain;
}

// Findings

unsigned long long steps_left = ~0ull;
Text unwritten_read;  // reported at the block's end, unless a later write shows it to be a race
Text bad_index;       // reported after the access, which may give a better message with the array's name

const char* verb(unsigned kind) {
  const char* const verbs[] = {"reads", "writes", "reads", "writes", "updates", "updates"};
  return verbs[kind];
}
bool writes(unsigned kind) { return kind != planrun_read && kind != planrun_volatile_read; }

Text show_index(unsigned index, dim3 sizes) {
  if (sizes.y == 1 && sizes.z == 1) return text("%u", index);
  return text("(%u, %u, %u)", index % sizes.x, index / sizes.x % sizes.y, index / sizes.x / sizes.y);
}
Text show_thread(const Access& access) {
  return text("thread %s of block %s", show_index(access.thread, blockDim).chars,
              show_index(access.block - 1, gridDim).chars);
}
Text show_address(const Region* region, uintptr_t address) {
  if (!region) return text("the address %#zx", size_t(address));
  if (region == &library) return text("a __device__ variable");
  const ptrdiff_t offset = address - region->start, size = region->element_bytes;
  if (!size) return text("byte %td of %s", offset, region->name);
  return text("element %td of %s", (offset < 0 ? offset - size + 1 : offset) / size, region->name);
}

Access access_from(const void* code, planrun_access kind) {
  return {now, block_number, static_cast<unsigned short>(place_of(code)), static_cast<unsigned short>(current_thread),
          static_cast<unsigned short>(kind)};
}

void found(const Text& finding) {
  is_watching = false;
  report(planrun_kernel_fault, "%s", finding.chars);
  stop_thread();
}

// An earlier read of unwritten memory is reported instead, since it may have caused the bad address.
void found_bad_address(const Text& finding) { found(unwritten_read.chars[0] ? unwritten_read : finding); }

void found_stray(const Access& access, uintptr_t address) {
  const Region* const near = region_near(address);
  Text size = text(", which is in none of its arguments");
  if (near && near->element_bytes) size = text(", which has %zu", near->bytes / near->element_bytes);
  if (near && !near->element_bytes) size = text(", which has %zu bytes", near->bytes);
  found_bad_address(text("a stray %s%s at %s: %s %s %s%s", writes(access.kind) ? "write" : "read",
                         near && near->space == kShared ? " in shared memory" : "", show_place(access.place).chars,
                         show_thread(access).chars, verb(access.kind), show_address(near, address).chars, size.chars));
}

void found_misaligned(const void* code, uintptr_t address, size_t alignment) {
  is_watching = false;
  const Access access = access_from(code, planrun_read);
  found_bad_address(text("a misaligned access at %s: %s needs a multiple of %zu bytes, and %s is %zu past one",
                         show_place(access.place).chars, show_thread(access).chars, alignment,
                         show_address(region_near(address), address).chars, size_t(address % alignment)));
}

void found_race(const Region& region, uintptr_t address, const Access& first, const Access& second) {
  const char* const among = first.block != second.block             ? "between blocks"
                            : is_same_warp(first.thread, second.thread) ? "within a warp"
                                                                        : "between warps";
  found(text("a race in %s memory at %s and %s, %s: %s %s %s, and %s %s it, with nothing to order them",
             region.space == kShared ? "shared" : "global", show_place(first.place).chars,
             show_place(second.place).chars, among, show_thread(first).chars, verb(first.kind),
             show_address(&region, address).chars, show_thread(second).chars, verb(second.kind)));
}

// Two racing writes of the same value are harmless. The hook runs before the write, so the values are compared later.
struct {
  const Region* region;
  uintptr_t address;
  size_t bytes;
  unsigned char before[64];
  Access first, second;
} rewrite;

void judge_rewrite() {
  const Region* const region = rewrite.region;
  rewrite.region = nullptr;
  if (region && memcmp(rewrite.before, reinterpret_cast<void*>(rewrite.address), rewrite.bytes))
    found_race(*region, rewrite.address, rewrite.first, rewrite.second);
}

bool conflict(unsigned one, unsigned other) {
  if (one == planrun_write || other == planrun_write) return true;
  // A loop around atomicCAS starts with a plain read, and is right whatever that reads.
  const auto spoils_reads = [](unsigned kind) { return kind == planrun_store || kind == planrun_update; };
  return (one == planrun_read && spoils_reads(other)) || (other == planrun_read && spoils_reads(one));
}

bool races(const Access& earlier, const Access& access) {
  return conflict(earlier.kind, access.kind) && !is_before_a_barrier(earlier) && !is_before_a_fence(earlier);
}

// The last block to increment a fenced counter may reset it with a plain write: the others' updates came first.
uintptr_t last_updated[kMostThreads];
bool resets_counter(uintptr_t address, const Access& earlier, const Access& access) {
  return access.kind == planrun_write && earlier.kind == planrun_update && earlier.block != access.block &&
         last_updated[current_thread] == address && acquired[current_thread];
}

void remember(Cell& cell, const Access& access) {
  if (access.kind == planrun_write) {
    cell = {access};
    return;
  }
  const Access& write = cell.write;
  if (!write.time && access.kind == planrun_store) cell.write = access;
  if (access.kind == planrun_read && write.time == now && write.thread == access.thread) return;  // it adds nothing
  Access &first = cell.others[0], &second = cell.others[1];
  if (is_before_a_barrier(first))
    first = access;
  else if (is_before_a_barrier(second) || (second.block == first.block && is_same_warp(second.thread, first.thread)))
    second = access;
}

void check_cells(Region& region, uintptr_t address, size_t bytes, const Access& access) {
  fit_cells(region, address - region.start, bytes);
  Cell* const cells = region.cells + (address - region.start) / region.grain;
  for (size_t i = 0; i * region.grain < bytes; ++i) {
    Cell& cell = cells[i];
    const uintptr_t here = address + i * region.grain;
    if (region.space == kShared && cell.write.time < block_start && cell.others[0].time < block_start) cell = {};
    // Only the first byte, since a struct's padding is copied with it.
    const bool reads = access.kind != planrun_write && access.kind != planrun_store;
    if (region.space == kShared && reads && !i && !cell.write.time && !unwritten_read.chars[0])
      unwritten_read = text("a read of unwritten shared memory at %s: %s %s %s, which no thread of the block has written",
                            show_place(access.place).chars, show_thread(access).chars, verb(access.kind),
                            show_address(&region, here).chars);
    if (access.kind > planrun_write && reads) acquired[current_thread] = join(acquired[current_thread], cell.released);
    for (const Access& other : cell.others)
      if (races(other, access) && !resets_counter(address, other, access)) found_race(region, here, other, access);
    if (races(cell.write, access)) {
      if (access.kind != planrun_write) found_race(region, here, cell.write, access);
      if (!rewrite.region) rewrite = {&region, here, 0, {}, cell.write, access};
      const size_t end = here + region.grain - rewrite.address;
      if (end <= sizeof rewrite.before)
        memcpy(rewrite.before, reinterpret_cast<void*>(rewrite.address), rewrite.bytes = end);
    }
    remember(cell, access);
    if (access.kind > planrun_volatile_read) cell.released = join(cell.released, fenced[current_thread]);
  }
  if (access.kind == planrun_update) last_updated[current_thread] = address;
}

// Suspends checking, so that the emulator's own accesses are not taken for the kernel's.
struct Unwatched {
  const bool was_watching = is_watching;
  Unwatched() { is_watching = false; }
  ~Unwatched() { is_watching = was_watching; }
};

void take_step() {
  if (steps_left--) return;
  is_watching = false;
  report(planrun_emulator_fault, "the launch is too large to follow on the CPU");
  stop_thread();
}

void check(const void* code, const volatile void* pointer, size_t bytes, planrun_access kind, bool is_volatile = false) {
  const uintptr_t address = uintptr_t(pointer);
  if (!is_watching || !bytes) return;
  take_step();
  if (address - uintptr_t(fibers[threads[current_thread].fiber].uc_stack.ss_sp) < kStackBytes) return;  // its stack
  const Unwatched unwatched;
  Region* const region = region_at(address);
  if (region && region->space == kUnwatched) return;
  // `volatile` in global memory is a flag, and counts as atomic. In shared memory it assumes lockstep, and is a race.
  if (is_volatile && region && region->space == kGlobal) kind = writes(kind) ? planrun_store : planrun_volatile_read;
  Access access = access_from(code, kind);
  access.is_global_read = region && region->space == kGlobal && !writes(kind);
  if (writes(kind)) judge_rewrite();
  if (!region) found_stray(access, address);
  if (bytes > region->start + region->bytes - address) found_stray(access, region->start + region->bytes);
  check_cells(*region, address, bytes, access);
}

// Hooks that the scheduler calls

void on_launch(size_t shared_bytes) {
  library = {kGlobal, "", uintptr_t(__ehdr_start), size_t(_end - __ehdr_start), 0, 1};
  add_region(kUnwatched, "", &threadIdx, sizeof threadIdx);
  add_region(kUnwatched, "", &blockIdx, sizeof blockIdx);
  add_region(kUnwatched, "", &blockDim, sizeof blockDim);
  add_region(kUnwatched, "", &gridDim, sizeof gridDim);
  add_region(kUnwatched, "", exchanged, sizeof exchanged);
  add_region(kShared, "dynamic shared memory", planrun_shared, shared_bytes);
  add_region(kGap, "", shared_memory, sizeof shared_memory);
}

void on_block_start() {
  ++block_number;
  block_start = block_time = ++now;
  for (int i = 0; i < thread_count; ++i) last_updated[i] = acquired[i] = fenced[i] = 0;
}

void on_block_end() {
  if (unwritten_read.chars[0]) report(planrun_kernel_fault, "%s", unwritten_read.chars);
}

void on_thread_runs() { is_watching = true; }

void on_thread_pauses() {
  is_watching = false;
  if (bad_index.chars[0]) found_bad_address(bad_index);
  judge_rewrite();
}

void on_block_barrier() {
  block_time = ++now;
  share(acquired, 0, thread_count, [](int) { return true; });
  share(fenced, 0, thread_count, [](int) { return true; });
}

void order_lanes(LaneTimes& lane_times, int first, planrun_lanes lanes) {
  const auto takes_part = [=](int lane) { return lanes >> lane & 1; };
  unsigned times[warpSize] = {};
  for (int lane = 0; lane < warpSize; ++lane) {
    if (!takes_part(lane)) continue;
    for (int other = 0; other < warpSize; ++other)
      if (lane_times[first + lane][other] > times[other]) times[other] = lane_times[first + lane][other];
    times[lane] = now;
  }
  // As at a block's barrier, a lane that has returned is waited for no longer.
  for (int lane = 0; lane < warpSize && first + lane < thread_count; ++lane)
    if (threads[first + lane].state == kDone) times[lane] = now;
  for (int lane = 0; lane < warpSize; ++lane)
    if (takes_part(lane)) memcpy(lane_times[first + lane], times, sizeof times);
}

void on_warp_barrier(int first, planrun_lanes lanes, bool orders_memory) {
  const auto takes_part = [=](int lane) { return lanes >> lane & 1; };
  ++now;
  order_lanes(met, first, lanes);
  if (orders_memory) order_lanes(synced, first, lanes);
  share(acquired, first, warpSize, takes_part);
  share(fenced, first, warpSize, takes_part);
}

}  // namespace

// Hooks that the emulator's headers call

#define PLANRUN_CALLER __builtin_return_address(0)

bool planrun_watch_shared(const char* name, const volatile void* start, size_t bytes, planrun_gap& gap) {
  const Unwatched unwatched;
  add_region(kShared, name, start, bytes);
  const uintptr_t end = uintptr_t(start) + bytes, padding = uintptr_t(&gap) - end;
  if (padding && padding < alignof(planrun_gap)) add_region(kGap, "", reinterpret_cast<void*>(end), padding);
  planrun_watch_gap(gap);
  return planrun_declare_shared(start, bytes);
}

bool planrun_watch_gap(planrun_gap& gap) { return add_region(kGap, "", &gap, sizeof gap), true; }

planrun_atomic::planrun_atomic(const volatile void* address, size_t bytes, planrun_access kind) {
  if (is_watching && uintptr_t(address) % bytes) found_misaligned(PLANRUN_CALLER, uintptr_t(address), bytes);
  check(PLANRUN_CALLER, address, bytes, kind);
  was_watching = is_watching;
  is_watching = false;
}
planrun_atomic::~planrun_atomic() { is_watching = was_watching; }

void planrun_fence(bool is_for_block) {
  const Unwatched unwatched;
  const int self = current_thread;
  const unsigned warp_time = met[self][self % warpSize];
  fenced[self] =
      add_release({++now, warp_time, block_time, block_number, self, is_for_block, {acquired[self], fenced[self]}});
}

extern "C" {

// Functions that checks/sanitize.py calls

#pragma GCC visibility push(default)
void planrun_watch_tensor(const char* name, void* start, size_t bytes, size_t element_bytes) {
  add_region(kGlobal, strdup(name), start, bytes, element_bytes);
}
void planrun_ignore_memory(void* start, size_t bytes) { add_region(kUnwatched, "", start, bytes); }
void planrun_limit_steps(unsigned long long steps) { steps_left = steps; }
#pragma GCC visibility pop

// Hooks that the compiler inserts

#define PLANRUN_HOOK(name, bytes, kind, is_volatile) \
  void __tsan_##name##bytes(void* address) { check(PLANRUN_CALLER, address, bytes, kind, is_volatile); }
#define PLANRUN_HOOKS_OF(name, bytes, kind)         \
  PLANRUN_HOOK(name, bytes, kind, false)            \
  PLANRUN_HOOK(unaligned_##name, bytes, kind, false) \
  PLANRUN_HOOK(volatile_##name, bytes, kind, true)  \
  PLANRUN_HOOK(unaligned_volatile_##name, bytes, kind, true)
#define PLANRUN_HOOKS(bytes) PLANRUN_HOOKS_OF(read, bytes, planrun_read) PLANRUN_HOOKS_OF(write, bytes, planrun_write)
PLANRUN_HOOKS(1)
PLANRUN_HOOKS(2)
PLANRUN_HOOKS(4)
PLANRUN_HOOKS(8)
PLANRUN_HOOKS(16)
void __tsan_read_range(void* address, size_t bytes) { check(PLANRUN_CALLER, address, bytes, planrun_read); }
void __tsan_write_range(void* address, size_t bytes) { check(PLANRUN_CALLER, address, bytes, planrun_write); }
void __tsan_vptr_read(void*) {}
void __tsan_vptr_update(void*, void*) {}
void __tsan_init() {}

void __tsan_func_entry(void* caller) {
  if (!kernel) return;
  if (is_watching) take_step();
  const unsigned place = calls_too_deep[current_thread] ? 0 : place_of(caller);
  if (place)
    calls[current_thread] = place;
  else
    ++calls_too_deep[current_thread];
}
void __tsan_func_exit() {
  if (!kernel) return;
  if (bad_index.chars[0]) found_bad_address(bad_index);
  if (calls_too_deep[current_thread])
    --calls_too_deep[current_thread];
  else
    calls[current_thread] = places[calls[current_thread]].caller;
}

// The linker's --wrap sends these here. Newer releases of clang call the __tsan_ names instead.
void *__real_memmove(void*, const void*, size_t), *__real_memset(void*, int, size_t), *__real_malloc(size_t);
#define PLANRUN_COPY(name)                                  \
  void* name(void* to, const void* from, size_t bytes) {    \
    check(PLANRUN_CALLER, from, bytes, planrun_read);       \
    check(PLANRUN_CALLER, to, bytes, planrun_write);        \
    return __real_memmove(to, from, bytes);                 \
  }
#define PLANRUN_SET(name)                            \
  void* name(void* to, int byte, size_t bytes) {     \
    check(PLANRUN_CALLER, to, bytes, planrun_write); \
    return __real_memset(to, byte, bytes);           \
  }
PLANRUN_COPY(__wrap_memcpy)
PLANRUN_COPY(__wrap_memmove)
PLANRUN_COPY(__tsan_memcpy)
PLANRUN_COPY(__tsan_memmove)
PLANRUN_SET(__wrap_memset)
PLANRUN_SET(__tsan_memset)
void* __wrap_malloc(size_t bytes) {
  if (is_watching) planrun_cannot_emulate("a kernel's own heap under `sanitize`");
  return __real_malloc(bytes);
}
void* __wrap__Znwm(size_t bytes) { return __wrap_malloc(bytes); }  // new
void* __wrap__Znam(size_t bytes) { return __wrap_malloc(bytes); }

// Do not check a static variable's initialization, which one thread does for all, as for dynamic shared memory.
static int statics_begun;
static bool was_watching_statics;
char __tsan_atomic8_load(const char* guard, int) { return *guard; }
int __wrap___cxa_guard_acquire(char* guard) {
  if (*guard) return 0;
  if (!statics_begun++) was_watching_statics = is_watching;
  is_watching = false;
  return 1;
}
void __wrap___cxa_guard_release(char* guard) {
  *guard = 1;
  if (!--statics_begun) is_watching = was_watching_statics;
}

struct planrun_ubsan_type {
  unsigned short kind, info;
  char name[1];
};
struct planrun_ubsan_check {
  const char* file;
  unsigned line, column;
  const planrun_ubsan_type* type;
  union {
    unsigned char log_alignment;
    const planrun_ubsan_type* index_type;
  };
};

void __ubsan_handle_type_mismatch_v1(const planrun_ubsan_check* failed, uintptr_t address) {
  if (kernel) found_misaligned(PLANRUN_CALLER, address, size_t(1) << failed->log_alignment);
}

void __ubsan_handle_out_of_bounds(const planrun_ubsan_check* failed, uintptr_t bits) {
  if (!is_watching) return;
  if (bad_index.chars[0]) found_bad_address(bad_index);
  const int spare = 64 - (1 << (failed->index_type->info >> 1));
  const long long index = failed->index_type->info & 1 ? static_cast<long long>(bits << spare) >> spare : bits;
  const Unwatched unwatched;
  const Access access = access_from(PLANRUN_CALLER, planrun_read);
  bad_index = text("a stray index at %s: %s takes element %lld of an array of type %s", show_place(access.place).chars,
                   show_thread(access).chars, index, failed->type->name);
  if (index < -1024 || index > 4096) found_bad_address(bad_index);  // before the access wrecks the stack
}

}  // extern "C"
