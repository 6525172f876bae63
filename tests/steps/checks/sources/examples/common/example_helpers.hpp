// Helpers of the sort that HIP examples share.
#pragma once

#include <hip/hip_runtime.h>

#include <chrono>
#include <iostream>
#include <string>

#define HIP_REQUIRE(call)                                         \
    {                                                             \
        const hipError_t status = call;                           \
        if(status != hipSuccess)                                  \
        {                                                         \
            std::cerr << hipGetErrorString(status) << std::endl;  \
            std::exit(1);                                         \
        }                                                         \
    }

class Stopwatch
{
public:
    explicit Stopwatch(std::string label);
    ~Stopwatch();

private:
    std::string                           label;
    std::chrono::steady_clock::time_point start;
};

inline Stopwatch::Stopwatch(std::string label) : label{label}, start{std::chrono::steady_clock::now()} {}

inline Stopwatch::~Stopwatch()
{
    std::cout << label << ": " << (std::chrono::steady_clock::now() - start).count() << '\n';
}

template<typename T>
__host__ __device__ constexpr T blocks_for(const T items, const T block)
{
    return (items + block - 1) / block;
}

inline int lanes_of_device()
{
    hipDeviceProp_t properties;
    HIP_REQUIRE(hipGetDeviceProperties(&properties, 0));
    return properties.warpSize;
}
