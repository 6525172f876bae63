/* A whole program in the manner of a CUDA sample: k<<<1, 1>>>() in a comment is no launch. */
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_profiler_api.h>
#include <cuda_runtime.h>
#include <mma.h>
#include <sample_helpers.h>

#include <cub/block/block_reduce.cuh>

namespace cg = cooperative_groups;
using namespace nvcuda;

extern "C" bool isPowerOfTwo(unsigned x) { return !(x & (x - 1)); }

namespace rows {

template <class T, unsigned TileSize>
__global__ void sum(const T *in, T *out, int width) {
  cg::thread_block cta = cg::this_thread_block();
  cg::thread_block_tile<TileSize> tile = cg::tiled_partition<TileSize>(cta);
  T *partial = Scratch<T>();
  T mine = 0;
  for (int i = cta.thread_rank(); i < width; i += cta.size()) mine += in[__mul24(cta.group_index().x, width) + i];
  mine = cg::reduce(tile, mine, cg::plus<T>());
  if (tile.thread_rank() == 0) partial[tile.meta_group_rank()] = mine;
  cg::sync(cta);
  if (cta.thread_rank() != 0) return;
  for (unsigned i = 1; i < tile.meta_group_size(); ++i) mine += partial[i];
  out[blockIdx.x] = mine;
}

}  // namespace rows

struct Extremes {
  int least, most, count;
};

__launch_bounds__(64) static __global__ void tileStatistics(const int *__restrict in, int4 *__restrict out) {
  auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  const int i = cg::this_grid().thread_rank(), value = in[i];
  Extremes seen = {value, value, 1};
#pragma unroll
  for (int flip = tile.size() / 2; flip > 0; flip /= 2) {
    const Extremes other = tile.shfl_xor(seen, flip);
    seen = {min(seen.least, other.least), max(seen.most, other.most), seen.count + other.count};
  }
  const int before = cg::exclusive_scan(tile, value);
  out[i] = make_int4(seen.most - seen.least, seen.count, before, tile.ballot(value > 0));
}

// The emulator can run none of the next three, and they must not be in the way of the others.
__global__ void sumWithCub(const float *in, float *out) {
  typedef cub::BlockReduce<float, 64> Reduce;
  __shared__ typename Reduce::TempStorage storage;
  const float total = Reduce(storage).Sum(in[threadIdx.x]);
  if (threadIdx.x == 0) *out = total;
}

__global__ void onesFromTensorCores(float *out) {
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> ones;
  wmma::fill_fragment(ones, 1.0f);
  wmma::store_matrix_sync(out, ones, 16, wmma::mem_row_major);
}

__global__ void lanesFromAssembly(int *out) { asm volatile("mov.u32 %0, %%laneid;" : "=r"(out[threadIdx.x])); }

__global__ void firstOfAll(const double *in, double *out) {
  extern double __shared__ staged[];
  staged[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = staged[0];
}

void CUDART_CB whenDone(void *flag) { *static_cast<bool *>(flag) = true; }

template <class T>
void sumRows(const T *in, T *out, int height, int width, cudaStream_t stream) {
  switch (isPowerOfTwo(width) ? 32 : 16) {
    case 32:
      rows::sum<T, 32>
          <<<height, 128, 4 * sizeof(T), stream>>>(in, out, width);
      break;
    default:
      rows::sum<T, 16> << <height, 128, 8 * sizeof(T), stream >> > (in, out, width);
  }
}
template void sumRows<double>(const double *, double *, int, int, cudaStream_t);

int main(int argc, char **argv) {
  printf("[%s] <<< starting >>> (on device %d)\n", argv[0], pickLargestDevice());
  float *in, *out;
  cudaStream_t stream;
  mustSucceed(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  mustSucceed(cudaMallocHost(&in, 64 * sizeof(float)));
  mustSucceed(cudaMalloc(reinterpret_cast<void **>(&out), sizeof(float)));
  mustSucceed(cudaProfilerStart());
  sumRows(in, out, 1, 64, stream);
  sumWithCub<<<1, 64, 0, stream>>>(in, out);
  mustSucceed(cudaProfilerStop());
  exit(EXIT_SUCCESS);
}
