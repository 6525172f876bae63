// Rounds to both 8-bit formats and back. They saturate at their largest values.
#include <cuda_fp8.h>

__global__ void quantize_kernel(const float* inp, float* e4m3, float* e5m2) {
    int idx = blockIdx.x * blockDim.x + threadIdx.x;
    e4m3[idx] = (float)__nv_fp8_e4m3(inp[idx]);
    e5m2[idx] = (float)__nv_fp8_e5m2(inp[idx]);
}

void quantize(const float* inp, float* e4m3, float* e5m2, int N) {
    quantize_kernel<<<N / 256, 256>>>(inp, e4m3, e5m2);
}
