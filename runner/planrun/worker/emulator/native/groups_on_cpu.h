// Replaces the vendors' cooperative groups: the block, its tiles of up to a warp, and a thread's place in the grid.
#pragma once

#include "gpu_on_cpu.h"

namespace cooperative_groups {

// Consecutive threads of a block: all of them, or a power of two.
class thread_group {
 public:
  unsigned size() const { return planrun_size; }
  unsigned num_threads() const { return planrun_size; }
  unsigned thread_rank() const { return planrun_rank_in_block() % planrun_size; }
  bool is_valid() const { return true; }
  void sync() const {
    if (planrun_is_block) return planrun_ignore(planrun_block_barrier(false, {"", 0, -1}));
    __syncwarp(planrun_mask());
  }

  thread_group(unsigned size, bool is_block) : planrun_size(size), planrun_is_block(is_block) {}

 protected:
  unsigned planrun_first_lane() const { return __lane_id() / planrun_size * planrun_size; }
  planrun_lanes planrun_mask() const {
    if (planrun_size > unsigned(warpSize)) planrun_cannot_emulate("a tile that is wider than a warp");
    return ~0ull >> (64 - planrun_size) << planrun_first_lane();
  }

 private:
  unsigned planrun_size;
  bool planrun_is_block;
};

struct thread_block : thread_group {
  thread_block() : thread_group(blockDim.x * blockDim.y * blockDim.z, true) {}
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

template <unsigned Size, class Parent = void>
class thread_block_tile : public thread_group {
  static_assert(Size && !(Size & (Size - 1)), "a tile's size must be a power of two");

 public:
  explicit thread_block_tile(unsigned parent_size) : thread_group(Size, false), planrun_parent_size(parent_size) {}
  template <class Other>
  thread_block_tile(const thread_block_tile<Size, Other>& other) : thread_block_tile(other.planrun_parent_size) {}

  static constexpr unsigned size() { return Size; }
  static constexpr unsigned num_threads() { return Size; }
  unsigned meta_group_size() const { return (planrun_parent_size + Size - 1) / Size; }
  unsigned meta_group_rank() const { return planrun_rank_in_block() % planrun_parent_size / Size; }

  template <class Value>
  Value shfl(Value value, int from) const { return planrun_shuffle(value, planrun_lane_at, from); }
  template <class Value>
  Value shfl_up(Value value, int by) const { return planrun_shuffle(value, planrun_lane_up, by); }
  template <class Value>
  Value shfl_down(Value value, int by) const { return planrun_shuffle(value, planrun_lane_down, by); }
  template <class Value>
  Value shfl_xor(Value value, int flip) const { return planrun_shuffle(value, planrun_lane_xor, flip); }
  planrun_ballot ballot(int vote) const { return __ballot_sync(planrun_mask(), vote) >> planrun_first_lane(); }
  int any(int vote) const { return ballot(vote) != 0; }
  int all(int vote) const { return ballot(!vote) == 0; }

  unsigned planrun_parent_size;

 private:
  // Unlike a warp's own shuffles, these move a value of any size.
  template <class Value>
  Value planrun_shuffle(Value value, int (*source)(int, int, int, int), int operand) const {
    unsigned long long words[(sizeof(Value) + 7) / 8] = {};
    memcpy(words, &value, sizeof(Value));
    for (auto& word : words)
      word = planrun_shuffled<unsigned long long>(planrun_warp_barrier(planrun_mask(), word), source, operand, Size);
    memcpy(static_cast<void*>(&value), words, sizeof(Value));
    return value;
  }
};

struct grid_group {
  static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long block_rank() { return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
  static unsigned long long size() { return num_blocks() * thread_block().size(); }
  static unsigned long long num_threads() { return size(); }
  static unsigned long long thread_rank() { return block_rank() * thread_block().size() + planrun_rank_in_block(); }
  static dim3 block_index() { return blockIdx; }
  static dim3 group_dim() { return gridDim; }
  static dim3 dim_blocks() { return gridDim; }
  static bool is_valid() { return true; }
  static void sync() { planrun_cannot_emulate("a barrier for the whole grid"); }
};

template <unsigned... Sizes>
struct block_tile_memory {};

inline grid_group this_grid() { return {}; }
inline thread_block this_thread_block() { return {}; }
template <unsigned... Sizes>
inline thread_block this_thread_block(block_tile_memory<Sizes...>&) { return {}; }
inline thread_block_tile<1> this_thread() { return thread_block_tile<1>(1); }
inline thread_group tiled_partition(const thread_group&, unsigned size) { return {size, false}; }
template <unsigned Size, class Parent>
inline thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<Size, Parent>(parent.size());
}

template <class Group>
inline void sync(const Group& group) { group.sync(); }
template <class Group>
inline auto thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group>
inline auto group_size(const Group& group) { return group.size(); }

#define PLANRUN_OPERATION(name, result)                         \
  template <class Value>                                        \
  struct name {                                                 \
    Value operator()(Value a, Value b) const { return result; } \
  };
PLANRUN_OPERATION(plus, a + b)
PLANRUN_OPERATION(less, b < a ? b : a)
PLANRUN_OPERATION(greater, a < b ? b : a)
PLANRUN_OPERATION(bit_and, a & b)
PLANRUN_OPERATION(bit_or, a | b)
PLANRUN_OPERATION(bit_xor, a ^ b)

template <unsigned Size, class Parent, class Value, class Operation>
inline auto reduce(const thread_block_tile<Size, Parent>& tile, Value value, Operation operation) {
  decltype(operation(value, value)) total = value;
  for (unsigned flip = Size / 2; flip; flip /= 2) total = operation(total, tile.shfl_xor(total, flip));
  return total;
}
template <unsigned Size, class Parent, class Value, class Operation = plus<Value>>
inline Value inclusive_scan(const thread_block_tile<Size, Parent>& tile, Value value, Operation operation = {}) {
  for (unsigned by = 1; by < Size; by *= 2) {
    const Value before = tile.shfl_up(value, by);
    if (tile.thread_rank() >= by) value = operation(before, value);
  }
  return value;
}
template <unsigned Size, class Parent, class Value, class Operation = plus<Value>>
inline Value exclusive_scan(const thread_block_tile<Size, Parent>& tile, Value value, Operation operation = {}) {
  const Value before = tile.shfl_up(inclusive_scan(tile, value, operation), 1);
  return tile.thread_rank() ? before : Value{};
}

}  // namespace cooperative_groups
