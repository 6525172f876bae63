// Replaces CUB and hipCUB, as far as their reduction over a block goes.
#pragma once

#include "half_on_cpu.h"

namespace cub {

template <class Key, class Value>
struct KeyValuePair {
  Key key;
  Value value;
  KeyValuePair() = default;
  KeyValuePair(Key key, Value value) : key(key), value(value) {}
};

#define PLANRUN_REDUCTION(name, result)                           \
  struct name {                                                   \
    template <class T>                                            \
    T operator()(const T& a, const T& b) const { return result; } \
  };
PLANRUN_REDUCTION(Sum, a + b)
PLANRUN_REDUCTION(Max, b > a ? b : a)
PLANRUN_REDUCTION(Min, b < a ? b : a)
PLANRUN_REDUCTION(ArgMax, b.value > a.value || (b.value == a.value && b.key < a.key) ? b : a)
PLANRUN_REDUCTION(ArgMin, b.value < a.value || (b.value == a.value && b.key < a.key) ? b : a)

// As in CUB, only the first thread gets the result, and the storage needs a barrier before its next use.
template <class T, int Threads>
class planrun_reduction {
 public:
  struct TempStorage {
    alignas(T) char bytes[Threads * sizeof(T)];
  };
  planrun_reduction(TempStorage& storage) : values(reinterpret_cast<T*>(storage.bytes)) {}

  template <class Operation>
  T Reduce(T value, Operation operation, int valid = Threads) {
    const int rank = planrun_rank_in_block() % Threads, count = min(valid, Threads);
    values[rank] = value;
    planrun_block_barrier(false, {"", 0, -1});
    if (rank) memset(static_cast<void*>(&value), 0xFF, sizeof value);  // NaN, for whoever uses it
    for (int step = 1; !rank && step < count; step *= 2)
      for (int i = 0; i + step < count; i += 2 * step) value = values[i] = operation(values[i], values[i + step]);
    return value;
  }
  template <class Operation, int Items>
  T Reduce(T (&items)[Items], Operation operation) {
    T value = items[0];
    for (int i = 1; i < Items; ++i) value = operation(value, items[i]);
    return Reduce(value, operation);
  }
  T Sum(T value, int valid = Threads) { return Reduce(value, cub::Sum(), valid); }
  template <int Items>
  T Sum(T (&items)[Items]) { return Reduce(items, cub::Sum()); }

 private:
  T* values;
};

enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };
template <class T, int X, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1, int Z = 1>
using BlockReduce = planrun_reduction<T, X * Y * Z>;

}  // namespace cub
namespace hipcub = cub;
