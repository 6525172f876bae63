// The part of CUDA and HIP that a kernel may use on the cpu backend. Anything else fails to compile.
#pragma once

#define _USE_MATH_DEFINES
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#if defined(__CUDACC__) || defined(__HIPCC__)
#include <time.h>  // host code may count on the vendor's compiler to include it
#endif

#include <cstdint>
#include <cstdio>
#include <new>
#include <type_traits>
#include <utility>

#include "scheduler.h"

#undef __forceinline__
#ifndef PLANRUN_KEEP_QUALIFIERS
#include "qualifiers.h"
#endif
#define __managed__
#define __grid_constant__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#if defined(_MSC_VER) && !defined(__clang__)
#define __restrict__ __restrict
#define __inline__ inline
#define __align__(bytes) __declspec(align(bytes))
#else
#define __align__(bytes) __attribute__((aligned(bytes)))
#endif
#define __builtin_align__ __align__
#if !defined(__clang__)
#define __builtin_assume(...) void()
#endif

template <class To, class From>
inline To planrun_cast(From from) {
  To to{};
  memcpy(static_cast<void*>(&to), &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

// HIP's older names for a thread's place.
#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

// Shared memory, as host_source.py declares it

#ifdef PLANRUN_SANITIZE
static planrun_gap planrun_first_gap;
static const bool planrun_has_first_gap = planrun_watch_gap(planrun_first_gap);
#endif
struct planrun_dynamic_shared {
  template <class T>
  operator T*() const { return reinterpret_cast<T*>(planrun_shared); }
};
#define HIP_DYNAMIC_SHARED(type, name) type* const name = planrun_dynamic_shared();

// Barriers

#define PLANRUN_VOTE(vote) planrun_block_barrier(vote, {__FILE__, __LINE__, __COUNTER__})
inline void planrun_ignore(planrun_votes) {}
inline int planrun_count(planrun_votes votes) { return votes.in_favour; }
inline int planrun_any(planrun_votes votes) { return votes.in_favour > 0; }
inline int planrun_all(planrun_votes votes) { return votes.in_favour == votes.threads; }
#define __syncthreads() planrun_ignore(PLANRUN_VOTE(false))
#define __syncthreads_count(...) planrun_count(PLANRUN_VOTE(bool(__VA_ARGS__)))
#define __syncthreads_or(...) planrun_any(PLANRUN_VOTE(bool(__VA_ARGS__)))
#define __syncthreads_and(...) planrun_all(PLANRUN_VOTE(bool(__VA_ARGS__)))
inline void __threadfence() { planrun_fence(false); }
inline void __threadfence_block() { planrun_fence(true); }
inline void __threadfence_system() { planrun_fence(false); }
inline void __trap() { abort(); }

// Warps

using planrun_ballot = std::conditional_t<warpSize == 64, unsigned long long, unsigned>;

inline void __syncwarp(planrun_lanes mask = ~0ull) { planrun_warp_barrier(mask, 0, true); }

// Each of these returns the lane to read, given the caller's lane and the first lane of its segment.
inline int planrun_lane_at(int, int first, int width, int from) { return first + (from & (width - 1)); }
inline int planrun_lane_up(int lane, int first, int, int by) { return lane - by < first ? lane : lane - by; }
inline int planrun_lane_down(int lane, int, int, int by) { return lane + by; }
inline int planrun_lane_xor(int lane, int, int, int flip) { return lane ^ flip; }

template <class T>
inline T planrun_shuffled(planrun_exchange warp, int (*source)(int, int, int, int), int operand, int width) {
  static_assert(sizeof(T) <= 8, "a shuffle moves at most 8 bytes");
  const int first = warp.lane / width * width, from = source(warp.lane, first, width, operand);
  if (from < 0 || from >= first + width || from >= warpSize) return planrun_cast<T>(warp.values[warp.lane]);
  return planrun_cast<T>(warp.lanes >> from & 1 ? warp.values[from] : ~0ull);  // undefined on a GPU, and NaN here
}
#define PLANRUN_SHUFFLE(name, source)                                                                    \
  template <class T>                                                                                     \
  inline T name##_sync(planrun_lanes mask, T value, int operand, int width = warpSize) {                 \
    const planrun_exchange warp = planrun_warp_barrier(mask, planrun_cast<unsigned long long>(value));   \
    return planrun_shuffled<T>(warp, source, operand, width);                                            \
  }                                                                                                      \
  template <class T>                                                                                     \
  inline T name(T value, int operand, int width = warpSize, int line = __builtin_LINE()) {               \
    const planrun_exchange warp = planrun_active_barrier(line, planrun_cast<unsigned long long>(value)); \
    return planrun_shuffled<T>(warp, source, operand, width);                                            \
  }
PLANRUN_SHUFFLE(__shfl, planrun_lane_at)
PLANRUN_SHUFFLE(__shfl_up, planrun_lane_up)
PLANRUN_SHUFFLE(__shfl_down, planrun_lane_down)
PLANRUN_SHUFFLE(__shfl_xor, planrun_lane_xor)

inline planrun_ballot planrun_in_favour(planrun_exchange warp) {
  planrun_lanes ballot = 0;
  for (int lane = 0; lane < warpSize; ++lane) ballot |= planrun_lanes(warp.values[lane] != 0) << lane;
  return planrun_ballot(ballot & warp.lanes);
}
inline planrun_ballot __ballot_sync(planrun_lanes mask, int vote) {
  return planrun_in_favour(planrun_warp_barrier(mask, vote != 0));
}
inline int __any_sync(planrun_lanes mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(planrun_lanes mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
inline unsigned long long __ballot(int vote, int line = __builtin_LINE()) {
  return planrun_in_favour(planrun_active_barrier(line, vote != 0));
}
inline int __any(int vote, int line = __builtin_LINE()) { return __ballot(vote, line) != 0; }
inline int __all(int vote, int line = __builtin_LINE()) { return __ballot(!vote, line) == 0; }
inline planrun_ballot __activemask(int line = __builtin_LINE()) { return planrun_ballot(__ballot(1, line)); }
#define PLANRUN_WARP_REDUCTION(name, result)                                                           \
  template <class T>                                                                                   \
  inline T name(planrun_lanes mask, T total) {                                                         \
    const planrun_exchange warp = planrun_warp_barrier(mask, planrun_cast<unsigned long long>(total)); \
    for (int lane = 0; lane < warpSize; ++lane) {                                                      \
      const T other = planrun_cast<T>(warp.values[lane]);                                              \
      if (lane != warp.lane && warp.lanes >> lane & 1) total = result;                                 \
    }                                                                                                  \
    return total;                                                                                      \
  }
PLANRUN_WARP_REDUCTION(__reduce_add_sync, total + other)
PLANRUN_WARP_REDUCTION(__reduce_min_sync, other < total ? other : total)
PLANRUN_WARP_REDUCTION(__reduce_max_sync, other > total ? other : total)
inline unsigned planrun_rank_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
inline unsigned __lane_id() { return planrun_rank_in_block() % warpSize; }

// Atomics. Only a barrier switches threads, so plain code is atomic.

#define PLANRUN_ATOMIC(name, kind, update)                 \
  template <class T>                                       \
  inline T name(T* address, std::common_type_t<T> value) { \
    const planrun_atomic atomic(address, sizeof(T), kind); \
    const T old = *address;                                \
    *address = update;                                     \
    return old;                                            \
  }
PLANRUN_ATOMIC(atomicAdd, planrun_update, old + value)
PLANRUN_ATOMIC(atomicSub, planrun_update, old - value)
PLANRUN_ATOMIC(atomicExch, planrun_store, value)
PLANRUN_ATOMIC(atomicMin, planrun_update, value < old ? value : old)
PLANRUN_ATOMIC(atomicMax, planrun_update, value > old ? value : old)
PLANRUN_ATOMIC(atomicAnd, planrun_update, old & value)
PLANRUN_ATOMIC(atomicOr, planrun_update, old | value)
PLANRUN_ATOMIC(atomicXor, planrun_update, old ^ value)
PLANRUN_ATOMIC(atomicInc, planrun_update, old >= value ? 0 : old + 1)
PLANRUN_ATOMIC(atomicDec, planrun_update, old == 0 || old > value ? value : old - 1)
template <class T>
inline T atomicCAS(T* address, std::common_type_t<T> expected, std::common_type_t<T> value) {
  const planrun_atomic atomic(address, sizeof(T), planrun_swap);
  return atomicExch(address, *address == expected ? value : *address);
}

// Mathematics

template <class A, class B>
inline std::common_type_t<A, B> min(A a, B b) { return b < a || a != a ? b : a; }
template <class A, class B>
inline std::common_type_t<A, B> max(A a, B b) { return b > a || a != a ? b : a; }
// Templates, since a C library or the source may have some of these too.
#define PLANRUN_MATH(name, result)                                              \
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>         \
  inline auto name(T x) { return std::common_type_t<T, float>(result); }        \
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, float>>> \
  inline float name##f(T x) { return name(float(x)); }
PLANRUN_MATH(rsqrt, 1 / sqrt(x))
PLANRUN_MATH(normcdf, erfc(-x * M_SQRT1_2) / 2)
PLANRUN_MATH(sinpi, sin(x * M_PI))
PLANRUN_MATH(cospi, cos(x * M_PI))
#define CUDART_INF_F INFINITY
#define CUDART_NAN_F NAN
#define CUDART_PI_F 3.141592654f
#define CUDART_PI M_PI
// Macros, since the C library declares some of these names.
#define __sincosf(x, sine, cosine) planrun_sincos(x, sine, cosine)
inline void planrun_sincos(float x, float* sine, float* cosine) { *sine = sinf(x), *cosine = cosf(x); }
#define __expf expf
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __fmaf_rn fmaf
#define __fsqrt_rn sqrtf
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0.0f), 1.0f); }
inline int __float2int_rn(float x) { return int(nearbyintf(x)); }
inline int __float2int_rz(float x) { return int(x); }
inline int __float2int_rd(float x) { return int(floorf(x)); }
inline int __float2int_ru(float x) { return int(ceilf(x)); }
inline float __uint2float_rn(unsigned x) { return float(x); }
inline float __int2float_rn(int x) { return float(x); }
inline int __float_as_int(float x) { return planrun_cast<int>(x); }
inline unsigned __float_as_uint(float x) { return planrun_cast<unsigned>(x); }
inline float __int_as_float(int x) { return planrun_cast<float>(x); }
inline float __uint_as_float(unsigned x) { return planrun_cast<float>(x); }
inline long long __double_as_longlong(double x) { return planrun_cast<long long>(x); }
inline double __longlong_as_double(long long x) { return planrun_cast<double>(x); }
inline int __popcll(unsigned long long x) { return x ? 1 + __popcll(x & (x - 1)) : 0; }
inline int __popc(unsigned x) { return __popcll(x); }
inline int __ffs(unsigned x) { return x ? __popc(x ^ (x - 1)) : 0; }
inline int __clz(unsigned x) { return x ? __clz(x >> 1) - 1 : 32; }
inline int __ffsll(unsigned long long x) { return x ? __popcll(x ^ (x - 1)) : 0; }
inline int __clzll(unsigned long long x) { return x ? __clzll(x >> 1) - 1 : 64; }
inline unsigned __brev(unsigned x) { return x ? x << 31 | __brev(x >> 1) >> 1 : 0; }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
inline int __mul24(int a, int b) { return int(1ll * (int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8)); }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned(1ull * a * b >> 32); }
inline int __mulhi(int a, int b) { return int(1ll * a * b >> 32); }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choice) {
  const unsigned long long bytes = 1ull * high << 32 | low;
  unsigned chosen = 0;
  for (int i = 0; i < 4; ++i) chosen |= unsigned(bytes >> 8 * (choice >> 4 * i & 7) & 255) << 8 * i;
  return chosen;
}
inline unsigned __bitextract_u32(unsigned x, unsigned first, unsigned count) {
  return x >> (first & 31) & ((1u << (count & 31)) - 1);
}

// Loads and stores with a hint for the caches

#define PLANRUN_LOAD(name) \
  template <class T>       \
  inline T name(const T* address) { return *address; }
#define PLANRUN_STORE(name) \
  template <class T>        \
  inline void name(T* address, std::common_type_t<T> value) { *address = value; }
PLANRUN_LOAD(__ldg)
PLANRUN_LOAD(__ldca)
PLANRUN_LOAD(__ldcg)
PLANRUN_LOAD(__ldcs)
PLANRUN_LOAD(__ldcv)
PLANRUN_LOAD(__ldlu)
PLANRUN_STORE(__stcg)
PLANRUN_STORE(__stcs)
PLANRUN_STORE(__stwb)
PLANRUN_STORE(__stwt)
#define __builtin_nontemporal_load(address) __ldcs(address)
#define __builtin_nontemporal_store(value, address) __stcs(address, value)

// Vectors

template <class T>
constexpr bool planrun_is_vector = false;
#define PLANRUN_IS_VECTOR(T) template <> inline constexpr bool planrun_is_vector<T> = true;
#if defined(PLANRUN_SANITIZE) && defined(__clang__)  // clang does not check alignment in a trivial copy
struct planrun_copied_by_call {
  planrun_copied_by_call() = default;
  constexpr planrun_copied_by_call(const planrun_copied_by_call&) {}
  constexpr void operator=(const planrun_copied_by_call&) {}
};
#define PLANRUN_COPY_BY_CALL [[no_unique_address]] planrun_copied_by_call planrun_copied;
#else
#define PLANRUN_COPY_BY_CALL
#endif
#define PLANRUN_VECTORS(name, T)                                                                     \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; PLANRUN_COPY_BY_CALL };                            \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; PLANRUN_COPY_BY_CALL }; \
  PLANRUN_IS_VECTOR(name##2) PLANRUN_IS_VECTOR(name##4)                                              \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                         \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define PLANRUN_ALL_VECTORS(name, T) \
  PLANRUN_VECTORS(name, T)           \
  struct name##3 { T x, y, z; };     \
  PLANRUN_IS_VECTOR(name##3)         \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }
PLANRUN_ALL_VECTORS(float, float)
PLANRUN_ALL_VECTORS(double, double)
PLANRUN_ALL_VECTORS(char, signed char)
PLANRUN_ALL_VECTORS(uchar, unsigned char)
PLANRUN_ALL_VECTORS(short, short)
PLANRUN_ALL_VECTORS(ushort, unsigned short)
PLANRUN_ALL_VECTORS(int, int)
PLANRUN_ALL_VECTORS(long, long)
PLANRUN_ALL_VECTORS(ulong, unsigned long)
PLANRUN_ALL_VECTORS(longlong, long long)
PLANRUN_ALL_VECTORS(ulonglong, unsigned long long)
PLANRUN_VECTORS(uint, unsigned)  // uint3 is in scheduler.h
inline uint3 make_uint3(unsigned x, unsigned y, unsigned z) { return {x, y, z}; }

#ifdef __HIPCC__  // HIP's vectors have operators, which work on each element. CUDA's have none.
template <class Vector>
using planrun_element = std::enable_if_t<planrun_is_vector<Vector>, decltype(Vector::x)>;
#define PLANRUN_VECTOR_OPERATOR(sign)                                                                                   \
  template <class V, class E = planrun_element<V>>                                                                      \
  inline V& operator sign##=(V& a, V b) {                                                                               \
    for (size_t i = 0; i < sizeof(V) / sizeof(E); ++i) reinterpret_cast<E*>(&a)[i] sign##= reinterpret_cast<E*>(&b)[i]; \
    return a;                                                                                                           \
  }                                                                                                                     \
  template <class V>                                                                                                    \
  inline V& operator sign##=(V& a, planrun_element<V> b) { return a sign##= planrun_spread<V>(b); }                     \
  template <class V, class = planrun_element<V>>                                                                        \
  inline V operator sign(V a, V b) { return a sign##= b; }                                                              \
  template <class V>                                                                                                    \
  inline V operator sign(V a, planrun_element<V> b) { return a sign##= b; }                                             \
  template <class V>                                                                                                    \
  inline V operator sign(planrun_element<V> a, V b) { return planrun_spread<V>(a) sign b; }
template <class V, class E>
inline V planrun_spread(E value) {
  V all;
  for (size_t i = 0; i < sizeof(V) / sizeof(E); ++i) reinterpret_cast<E*>(&all)[i] = value;
  return all;
}
PLANRUN_VECTOR_OPERATOR(+)
PLANRUN_VECTOR_OPERATOR(-)
PLANRUN_VECTOR_OPERATOR(*)
PLANRUN_VECTOR_OPERATOR(/)
#endif

#include "runtime_on_cpu.h"
