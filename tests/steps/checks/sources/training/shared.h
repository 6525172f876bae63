// What the kernels of a small training program share: it sets up cuBLAS, and defines its functions and globals here.
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <float.h>
#include <stdio.h>

#ifdef USE_BF16
typedef __nv_bfloat16 real;
#else
typedef float real;
#endif

cublasHandle_t blas;
static cublasComputeType_t blas_precision;
cudaDeviceProp properties;

void require(cudaError_t status, int line) {
    if (status != cudaSuccess) { printf("line %d: %s\n", line, cudaGetErrorString(status)); exit(1); }
};
#define require(status) (require(status, __LINE__))

void start_up() {
    require(cudaGetDeviceProperties(&properties, 0));
    blas_precision = properties.major >= 8 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    if (cublasCreate(&blas) != CUBLAS_STATUS_SUCCESS) exit(1);
}

// Sixteen bytes that move as one.
template<class T>
struct alignas(16) Bundle {
    static constexpr int count = 16 / sizeof(T);
    T items[count];
    __device__ T& operator[](int i) { return items[i]; }
};

template<class T>
__device__ Bundle<T> stream_in(const T* from) {
    const int4 bits = __ldcs(reinterpret_cast<const int4*>(from));
    Bundle<T> bundle;
    memcpy(&bundle, &bits, sizeof bits);
    return bundle;
}

__device__ float square(float x) { return x * x; }
__device__ float square(__nv_bfloat162 pair) { return square(__low2float(pair)) + square(__high2float(pair)); }

__device__ float warp_total(float x) {
    for (int flip = 16; flip > 0; flip /= 2) x += __shfl_xor_sync(0xFFFFFFFF, x, flip);
    return x;
}
