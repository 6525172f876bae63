/*
A whole program in the manner of a training kernel's benchmark.
nvcc -O3 --use_fast_math -DUSE_BF16 rmsnorm_forward.cu -lcublas
*/
#include <stdlib.h>
#include "shared.h"

// one warp for each row
__global__ void rmsnorm_forward_kernel(real* __restrict__ out, const real* __restrict__ inp, const real* weight, int C) {
    const int row = blockIdx.x * blockDim.y + threadIdx.y;
    inp += row * C;
    float squares = 0.0f;
    for (int c = threadIdx.x * Bundle<real>::count; c < C; c += 32 * Bundle<real>::count) {
        Bundle<real> bundle = stream_in(inp + c);
        for (int k = 0; k < bundle.count; k++) squares += square((float)bundle[k]);
    }
    const float scale = rsqrtf(warp_total(squares) / C + 1e-5f);
    for (int c = threadIdx.x; c < C; c += 32) {
        __stcs(out + row * C + c, (real)(scale * (float)__ldcg(inp + c)) * weight[c]);
    }
}

void rmsnorm_forward(real* out, const real* inp, const real* weight, int rows, int C) {
    rmsnorm_forward_kernel<<<rows / 4, dim3(32, 4)>>>(out, inp, weight, C);
    require(cudaGetLastError());
}

float norm_by_blas(const float* x, int n) {
    float norm;
    cublasSnrm2(blas, n, x, 1, &norm);
    return norm;
}

int main(int argc, char** argv) {
    start_up();
    real* x;
    require(cudaMalloc(&x, 8 * 768 * sizeof(real)));
    rmsnorm_forward(x, x, x, 8, 768);
    printf("%f\n", norm_by_blas((float*)x, 768));
    return 0;
}
