__device__ inline int tiles_for(int size) { return (size + TILE - 1) / TILE; }
