// Right kernels that share memory in the usual ways. Each gives the sum of x, for blocks of 128 threads.
#include <cooperative_groups.h>
namespace cg = cooperative_groups;
#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define T threadIdx.x

__global__ void warp_barriers_and_shuffles(const float* x, float* total) {
  __shared__ float s[128];
  s[T] = x[I];
  __syncthreads();
  if (T >= 32) return;
  float sum = s[T] + s[T + 32] + s[T + 64] + s[T + 96];
  s[T] = sum;
  __syncwarp();
  sum += s[T ^ 16];
  for (int by = 8; by; by /= 2) sum += __shfl_xor_sync(~0ull, sum, by);
  if (T == 0) atomicAdd(total, sum);
}

// No lane knows where to write before every lane has read.
__device__ float packed[1024];
__global__ void compacted_in_place(const float* x, float* total) {
  packed[I ^ 1] = x[I];
  __syncthreads();
  const float item = packed[I];
  const unsigned long long kept = __ballot_sync(~0ull, item > 0.5f), lane = T % warpSize;
  if (item > 0.5f) packed[I - lane + __popcll(kept & ((1ull << lane) - 1))] = item;
  __syncthreads();
  atomicAdd(total, (item > 0.5f ? 0 : item) + (lane < __popcll(kept) ? packed[I] : 0));
}

struct Padded {
  float value;
  bool is_there;
};
__global__ void tiles_bytes_and_structs(const float* x, float* total) {
  __shared__ Padded items[128];
  __shared__ unsigned char flags[128];
  __shared__ float sum;
  const cg::thread_block block = cg::this_thread_block();
  const auto tile = cg::tiled_partition<8>(block);
  items[T].value = x[I];
  items[T].is_there = flags[T] = 1;
  if (T == 0) sum = 0;
  tile.sync();
  const Padded next = items[T ^ 5];
  const float mine = next.is_there && flags[T ^ 3] ? next.value : 0;
  block.sync();
  atomicAdd(&sum, mine);
  block.sync();
  if (T == 127) atomicAdd(total, sum);
}

__device__ unsigned blocks_done;
__device__ float parts[1024];
__global__ void last_block_adds_up(const float* x, float* total) {
  __shared__ bool is_last;
  parts[I] = x[I];
  __threadfence();
  __syncthreads();
  if (T == 0) is_last = atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1;
  __syncthreads();
  if (!is_last) return;
  for (unsigned i = T; i < gridDim.x * blockDim.x; i += blockDim.x) atomicAdd(total, parts[i]);
}

__device__ int lock, was_launched;
__global__ void lock_and_common_flag(const float* x, float* total) {
  extern __shared__ float d[];
  was_launched = 1;
  d[T] = x[I];
  __syncthreads();
  if (T) return;
  float sum = 0;
  for (int i = 0; i < 128; ++i) sum += d[i];
  while (atomicCAS(&lock, 0, 1)) {}
  __threadfence();
  *total += sum;
  __threadfence();
  atomicExch(&lock, 0);
}

__global__ void compare_and_swap_loop(const float* x, float* total) {
  int* const bits = reinterpret_cast<int*>(total);
  int seen = *bits, expected;
  do {
    expected = seen;
    seen = atomicCAS(bits, expected, __float_as_int(__int_as_float(expected) + x[I]));
  } while (seen != expected);
}
