__global__ void sum(unsigned long long* total) { atomicAdd(total, 1ull * threadIdx.x); }
