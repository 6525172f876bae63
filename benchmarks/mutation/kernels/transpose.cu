// Through a padded tile, so that both the reads and the writes coalesce.
#include <cuda_fp16.h>
#define TILE 32
#define PADDED 34

__global__ void transpose(const __half* x, __half* out, int rows, int cols) {
  __shared__ __half tile[TILE][PADDED];
  const int tx = threadIdx.x;
  const int top = blockIdx.y * TILE;
  const int left = blockIdx.x * TILE;
  for (int j = threadIdx.y; j < TILE; j += blockDim.y) {
    if (top + j < rows && left + tx < cols) tile[j][tx] = x[(top + j) * cols + left + tx];
  }
  __syncthreads();
  for (int j = threadIdx.y; j < TILE; j += blockDim.y) {
    if (left + j < cols && top + tx < rows) out[(left + j) * rows + top + tx] = tile[tx][j];
  }
}
