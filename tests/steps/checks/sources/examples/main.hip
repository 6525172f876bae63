// A whole program in the manner of a HIP example. Its kernels are right for warps of 32 and of 64.
#include "example_helpers.hpp"

#include <hip/hip_cooperative_groups.h>
#include <hip/hip_runtime.h>

#include <vector>

using namespace cooperative_groups;

/// \brief Sums each block's values, and counts the positive ones.
template<unsigned int BlockSize>
__global__ __launch_bounds__(BlockSize) void block_sum_kernel(const float* in, float* sums, int* positives)
{
    __shared__ float warp_sums[BlockSize / 32], warp_counts[BlockSize / 32];
    float            value = in[hipBlockIdx_x * BlockSize + hipThreadIdx_x];
    const int        count = __popcll(__ballot(value > 0));
    for(int offset = warpSize / 2; offset > 0; offset /= 2)
    {
        value += __shfl_down(value, offset);
    }
    if(threadIdx.x % warpSize == 0)
    {
        warp_sums[threadIdx.x / warpSize]   = value;
        warp_counts[threadIdx.x / warpSize] = count;
    }
    __syncthreads();

    // Only some lanes of the first warp come here, while the rest wait at the barrier below.
    const unsigned int warps = blocks_for<unsigned int>(BlockSize, warpSize);
    if(threadIdx.x < warps)
    {
        float sum = warp_sums[threadIdx.x], total = warp_counts[threadIdx.x];
        for(unsigned int flip = warps / 2; flip > 0; flip /= 2)
        {
            sum += __shfl_xor(sum, flip);
            total += __shfl_xor(total, flip);
        }
        warp_sums[threadIdx.x]   = sum;
        warp_counts[threadIdx.x] = total;
    }
    __syncthreads();
    if(threadIdx.x == BlockSize - 1)
    {
        sums[blockIdx.x]      = warp_sums[0];
        positives[blockIdx.x] = warp_counts[0];
    }
}

__device__ float reversed_within(thread_group group, float* room, const float value)
{
    room[group.thread_rank()] = value;
    group.sync();
    const float result = room[group.size() - 1 - group.thread_rank()];
    group.sync();
    return result;
}

/// \brief Reverses a block's values, and then each run of 16.
__global__ void reverse_kernel(float* values)
{
    HIP_DYNAMIC_SHARED(float, room)
    thread_block          block = this_thread_block();
    thread_block_tile<16> tile  = tiled_partition<16>(block);
    const float           once  = reversed_within(block, room, values[block.thread_rank()]);
    values[block.thread_rank()] = reversed_within(tile, room + block.thread_rank() - tile.thread_rank(), once);
}

int main()
{
    constexpr unsigned int size = 256;
    const Stopwatch        watch("all");
    std::vector<float>     values(size, 1.f);
    float*                 d_values{};
    int*                   d_positives{};
    HIP_REQUIRE(hipMalloc(&d_values, size * sizeof(float)));
    HIP_REQUIRE(hipMalloc(&d_positives, sizeof(int)));
    HIP_REQUIRE(hipMemcpy(d_values, values.data(), size * sizeof(float), hipMemcpyHostToDevice));
    hipLaunchKernelGGL(reverse_kernel, dim3(1), dim3(size), size * sizeof(float), hipStreamDefault, d_values);
    block_sum_kernel<size><<<dim3(1), dim3(size), 0, hipStreamDefault>>>(d_values, d_values, d_positives);
    HIP_REQUIRE(hipGetLastError());
    HIP_REQUIRE(hipFree(d_values));
}
