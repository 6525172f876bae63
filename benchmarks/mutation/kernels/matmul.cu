// c = a @ b, through square tiles in shared memory.
#define TILE 16

__global__ void matmul(const float* a, const float* b, float* c, int m, int n, int k) {
  __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int row = blockIdx.y * TILE + ty;
  const int col = blockIdx.x * TILE + tx;
  const int tiles = (k + TILE - 1) / TILE;
  float sum = 0.0f;
  for (int tile = 0; tile < tiles; ++tile) {
    const int a_col = tile * TILE + tx;
    const int b_row = tile * TILE + ty;
    a_tile[ty][tx] = row < m && a_col < k ? a[row * k + a_col] : 0.0f;
    b_tile[ty][tx] = b_row < k && col < n ? b[b_row * n + col] : 0.0f;
    __syncthreads();
    for (int i = 0; i < TILE; ++i) sum += a_tile[ty][i] * b_tile[i][tx];
    __syncthreads();
  }
  if (row < m && col < n) c[row * n + col] = sum;
}
