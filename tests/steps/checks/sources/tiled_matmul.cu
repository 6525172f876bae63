#include "tiles.h"

namespace tiled {
template <class T>
__global__ void matmul(const T* a, const T* b, T* c, int m, int n, int k) {
  __shared__ T left[TILE][TILE], right[TILE][TILE];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  T sum = 0;
  for (int tile = 0; tile < tiles_for(n); ++tile) {
    left[y][x] = row < m && tile * TILE + x < n ? a[row * n + tile * TILE + x] : 0;
    right[y][x] = column < k && tile * TILE + y < n ? b[(tile * TILE + y) * k + column] : 0;
    __syncthreads();
    for (int i = 0; i < TILE; ++i) sum += left[y][i] * right[i][x];
    __syncthreads();
  }
  if (row < m && column < k) c[row * k + column] = sum;
}
}  // namespace tiled
