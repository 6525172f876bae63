// Each kernel copies x to y, and has a fault that does not show in y. A comment marks each line that a finding names.
#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define T threadIdx.x
#define NEVER 12345.678f
#define TINY 1e-6f

__global__ void read_past_the_end(const float* x, float* y) {
  y[I] = x[I] + 0 * x[I + 1];  // read_past_the_end
}

__global__ void read_before_the_start(const float* x, float* y) {
  y[I] = x[I] + 0 * x[int(I) - 1];  // read_before_the_start
}

__device__ float load(const float4* from) {
  return __ldg(from).x;  // vector_read_in_a_function
}
__global__ void vector_read_in_a_function(const float* x, float* y) {
  y[I] = x[I] + 0 * load(reinterpret_cast<const float4*>(x) + (I + 3) / 4);
}

__global__ void write_past_static_shared(const float* x, float* y) {
  __shared__ float s[63];
  s[T] = x[I];  // write_past_static_shared
  __syncthreads();
  y[I] = x[I] + (s[T / 2] == NEVER);
}

__global__ void read_past_dynamic_shared(const float* x, float* y) {
  extern __shared__ float d[];
  if (T < 63) d[T] = x[I];
  __syncthreads();
  y[I] = x[I] + (d[T] == NEVER);  // read_past_dynamic_shared
}

__global__ void race_within_a_warp(const float* x, float* y) {
  __shared__ float s[64];
  s[T] = x[I];                        // race_within_a_warp
  y[I] = x[I] + (s[T ^ 1] == NEVER);  // race_within_a_warp
}

__global__ void shuffle_for_a_barrier(const float* x, float* y) {
  __shared__ float s[64];
  s[T] = x[I];  // shuffle_for_a_barrier
  const float own = __shfl_sync(~0ull, x[I], T);
  y[I] = own + (s[T ^ 1] == NEVER);  // shuffle_for_a_barrier
}

__global__ void vote_before_an_overwrite(const float* x, float* y) {
  __shared__ float s[64];
  s[T] = x[I];
  __syncwarp();
  const bool is_never = s[T ^ 1] == NEVER;    // vote_before_an_overwrite
  s[T] = x[I] + __any_sync(~0ull, is_never);  // vote_before_an_overwrite
  __syncwarp();
  y[I] = s[T];
}

__global__ void shuffle_after_a_store(const float* x, float* y) {
  y[I] = x[I];  // shuffle_after_a_store
  const float first = __shfl_sync(~0ull, x[I], 0);
  if (first + y[I ^ 1] == NEVER) y[I] = 0;  // shuffle_after_a_store
}

__global__ void warp_barrier_for_a_block(const float* x, float* y) {
  __shared__ float s[64];
  s[T] = x[I];  // warp_barrier_for_a_block
  __syncwarp();
  y[I] = x[I] + (s[T ^ 32] == NEVER);  // warp_barrier_for_a_block
}

__global__ void tile_reused_too_soon(const float* x, float* y) {
  __shared__ float s[64];
  for (int round = 0; round < int(gridDim.x); ++round) {
    s[T] = x[I ^ 32] + round * TINY;  // tile_reused_too_soon
    __syncthreads();
    y[I] = s[T ^ 32];  // tile_reused_too_soon
  }
}

__global__ void count_read_too_soon(const float* x, float* y) {
  __shared__ int count;
  if (T == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, x[I] < NEVER);  // count_read_too_soon
  y[I] = x[I] + (count > 64);       // count_read_too_soon
}

__global__ void two_threads_store(const float* x, float* y) {
  y[I] = x[I];
  __syncthreads();
  y[I & ~1] = x[I & ~1] + T % 2 * TINY;  // two_threads_store
}

__global__ void two_blocks_store(const float* x, float* y) {
  if (I) y[I] = x[I];
  if (T == 0) y[0] = x[0] + blockIdx.x * TINY;  // two_blocks_store
}

__global__ void sum_that_is_not_atomic(const float* x, float* y) {
  y[I] = x[I];
  __syncthreads();
  y[I - T] += TINY / 64;  // sum_that_is_not_atomic
}

__device__ unsigned blocks_done;
__device__ float partial[2];
__global__ void last_block_without_a_fence(const float* x, float* y) {
  y[I] = x[I];
  if (T) return;
  partial[blockIdx.x] = x[I];  // last_block_without_a_fence
  if (atomicInc(&blocks_done, 1) == 1) y[I] += partial[1 - blockIdx.x] == NEVER;  // last_block_without_a_fence
}

__global__ void unwritten_static_shared(const float* x, float* y) {
  __shared__ float s[64];
  if (I < 100) s[T] = x[I];  // all of it in the first block
  __syncthreads();
  y[I] = x[I] + (s[63 - T] == NEVER);  // unwritten_static_shared
}

__global__ void unwritten_dynamic_shared(const float* x, float* y) {
  extern __shared__ float d[];
  if (T < 60) d[T] = x[I];
  __syncthreads();
  y[I] = x[I] + (d[T % 63] == NEVER);  // unwritten_dynamic_shared
}

__global__ void bins_never_cleared(const float* x, float* y) {
  __shared__ int bins[4];
  atomicAdd(&bins[T % 4], 1);  // bins_never_cleared
  __syncthreads();
  y[I] = x[I] + (bins[T % 4] == 123456789);
}

__global__ void row_index_too_large(const float* x, float* y) {
  __shared__ float s[8][8];
  s[T / 8][T % 8] = x[I];
  __syncthreads();
  y[I] = x[I] + (s[T % 7][T % 9] == NEVER);  // row_index_too_large
}

// These two may go wrong without a sanitizer too, and are then told by their cause.

__global__ void misaligned_vector(const float* x, float* y) {
  const float4 v = *reinterpret_cast<const float4*>(x + I / 2);  // misaligned_vector
  y[I] = x[I] + 0 * (v.x + v.y + v.z + v.w);
}

__global__ void write_past_the_end(const float* x, float* y) {
  y[I + 1] = x[I];  // write_past_the_end
}
