// Replaces the vendors' headers of 16-bit and 8-bit floats. As there, macros turn off the operators and the implicit
// conversions of the 16-bit types, and torch compiles with those macros.
#pragma once

#include "gpu_on_cpu.h"

// Convert between a finite magnitude and its bits, in a format with this many fraction bits and this bias.
inline float planrun_decode(int bits, int fraction_bits, int bias) {
  const int exponent = bits >> fraction_bits, fraction = bits & ((1 << fraction_bits) - 1);
  return ldexpf(float(exponent ? fraction + (1 << fraction_bits) : fraction), max(exponent, 1) - bias - fraction_bits);
}
inline int planrun_encode(float size, int fraction_bits, int bias) {
  const int exponent = max(int(__float_as_uint(size) >> 23 & 255) - 127, 1 - bias);
  // The significand's leading one, and a carry out of rounding, both add to the exponent.
  return ((exponent + bias - 1) << fraction_bits) + int(nearbyintf(ldexpf(size, fraction_bits - exponent)));
}

inline float planrun_widen_half(uint16_t bits) {
  const int rest = bits & 0x7FFF;
  const float size = rest < 0x7C00 ? planrun_decode(rest, 10, 15) : rest > 0x7C00 ? NAN : INFINITY;
  return bits >> 15 ? -size : size;
}
inline uint16_t planrun_narrow_half(float x) {
  if (x != x) return 0x7FFF;
  return uint16_t((__float_as_uint(x) >> 16 & 0x8000) | (fabsf(x) >= 65520.0f ? 0x7C00 : planrun_encode(fabsf(x), 10, 15)));
}
inline float planrun_widen_bfloat16(uint16_t bits) { return __uint_as_float(unsigned(bits) << 16); }
inline uint16_t planrun_narrow_bfloat16(float x) {
  const unsigned bits = __float_as_uint(x);
  return uint16_t(x != x ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

#define PLANRUN_CONVERSIONS(Type, name)                                       \
  template <class From, class = std::enable_if_t<std::is_arithmetic_v<From>>> \
  Type(From value) : bits(planrun_narrow_##name(float(value))) {}             \
  operator float() const { return planrun_widen_##name(bits); }
#define PLANRUN_BITS(Type, Raw)            \
  uint16_t bits;                           \
  Type() = default;                        \
  constexpr Type(Raw raw) : bits(raw.x) {} \
  operator Raw() const { return {bits}; }
#define PLANRUN_PAIR(Pair, Type, Raw)                                             \
  struct alignas(4) Raw { unsigned short x, y; };                                 \
  struct alignas(4) Pair {                                                        \
    Type x, y;                                                                    \
    Pair() = default;                                                             \
    constexpr Pair(Type low, Type high) : x(low), y(high) {}                      \
    Pair(Raw raw) : x(planrun_cast<Type>(raw.x)), y(planrun_cast<Type>(raw.y)) {} \
    operator Raw() const { return {x.bits, y.bits}; }                             \
  };

struct __half_raw { unsigned short x; };
struct __half {
  PLANRUN_BITS(__half, __half_raw)
#ifndef __CUDA_NO_HALF_CONVERSIONS__
  PLANRUN_CONVERSIONS(__half, half)
#endif
};
struct __nv_bfloat16_raw { unsigned short x; };
struct __nv_bfloat16 {
  PLANRUN_BITS(__nv_bfloat16, __nv_bfloat16_raw)
#ifndef __CUDA_NO_BFLOAT16_CONVERSIONS__
  PLANRUN_CONVERSIONS(__nv_bfloat16, bfloat16)
#endif
};
PLANRUN_PAIR(__half2, __half, __half2_raw)
PLANRUN_PAIR(__nv_bfloat162, __nv_bfloat16, __nv_bfloat162_raw)
using half = __half;
using half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;
using __hip_bfloat16 = __nv_bfloat16;
using __hip_bfloat162 = __nv_bfloat162;

// A template gives way to a source's own function of that name, as written for older GPUs.
#define PLANRUN_INTRINSIC template <class = void> inline

#define PLANRUN_CASTS(Type, Pair, name)                                                                             \
  inline float __##name##2float(Type x) { return planrun_widen_##name(x.bits); }                                    \
  inline Type __float2##name(float x) { return planrun_cast<Type>(planrun_narrow_##name(x)); }                      \
  inline float planrun_widen(Type x) { return __##name##2float(x); }                                                \
  PLANRUN_INTRINSIC Type __float2##name##_rn(float x) { return __float2##name(x); }                                 \
  PLANRUN_INTRINSIC Type __double2##name(double x) { return __float2##name(float(x)); }                             \
  PLANRUN_INTRINSIC Type __int2##name##_rn(int x) { return __float2##name(float(x)); }                              \
  PLANRUN_INTRINSIC Type __uint2##name##_rn(unsigned x) { return __float2##name(float(x)); }                        \
  PLANRUN_INTRINSIC Type __short2##name##_rn(short x) { return __float2##name(x); }                                 \
  PLANRUN_INTRINSIC Type __ushort2##name##_rn(unsigned short x) { return __float2##name(x); }                       \
  PLANRUN_INTRINSIC int __##name##2int_rn(Type x) { return __float2int_rn(planrun_widen(x)); }                      \
  PLANRUN_INTRINSIC int __##name##2int_rz(Type x) { return __float2int_rz(planrun_widen(x)); }                      \
  PLANRUN_INTRINSIC short __##name##_as_short(Type x) { return short(x.bits); }                                     \
  PLANRUN_INTRINSIC unsigned short __##name##_as_ushort(Type x) { return x.bits; }                                  \
  PLANRUN_INTRINSIC Type __short_as_##name(short bits) { return planrun_cast<Type>(bits); }                         \
  PLANRUN_INTRINSIC Type __ushort_as_##name(unsigned short bits) { return planrun_cast<Type>(bits); }               \
  PLANRUN_INTRINSIC Pair make_##name##2(Type low, Type high) { return {low, high}; }                                \
  PLANRUN_INTRINSIC Pair __halves2##name##2(Type low, Type high) { return {low, high}; }                            \
  PLANRUN_INTRINSIC Pair __##name##2##name##2(Type x) { return {x, x}; }                                            \
  PLANRUN_INTRINSIC Pair __floats2##name##2_rn(float x, float y) { return {__float2##name(x), __float2##name(y)}; } \
  PLANRUN_INTRINSIC Pair __float2##name##2_rn(float x) { return __floats2##name##2_rn(x, x); }                      \
  PLANRUN_INTRINSIC Pair __float22##name##2_rn(float2 both) { return __floats2##name##2_rn(both.x, both.y); }       \
  PLANRUN_INTRINSIC float2 __##name##22float2(Pair a) { return {planrun_widen(a.x), planrun_widen(a.y)}; }          \
  PLANRUN_INTRINSIC float __low2float(Pair a) { return planrun_widen(a.x); }                                        \
  PLANRUN_INTRINSIC float __high2float(Pair a) { return planrun_widen(a.y); }                                       \
  PLANRUN_INTRINSIC Type __low2##name(Pair a) { return a.x; }                                                       \
  PLANRUN_INTRINSIC Type __high2##name(Pair a) { return a.y; }                                                      \
  PLANRUN_INTRINSIC Pair __low2##name##2(Pair a) { return {a.x, a.x}; }                                             \
  PLANRUN_INTRINSIC Pair __high2##name##2(Pair a) { return {a.y, a.y}; }                                            \
  PLANRUN_INTRINSIC Pair __lows2##name##2(Pair a, Pair b) { return {a.x, b.x}; }                                    \
  PLANRUN_INTRINSIC Pair __highs2##name##2(Pair a, Pair b) { return {a.y, b.y}; }                                   \
  PLANRUN_INTRINSIC Pair __lowhigh2highlow(Pair a) { return {a.y, a.x}; }                                           \
  PLANRUN_INTRINSIC bool __hisnan(Type x) { return isnan(planrun_widen(x)); }                                       \
  PLANRUN_INTRINSIC int __hisinf(Type x) { return isinf(planrun_widen(x)) ? (x.bits >> 15 ? -1 : 1) : 0; }
PLANRUN_CASTS(__half, __half2, half)
PLANRUN_CASTS(__nv_bfloat16, __nv_bfloat162, bfloat16)

// Each of these defines a function of one value and its twin for pairs, from a `result` over the floats a, b and c.
#define PLANRUN_UNARY(Type, Pair, narrow, one, two, result) \
  PLANRUN_INTRINSIC Type one(Type x) {                      \
    const float a = planrun_widen(x);                       \
    return narrow(result);                                  \
  }                                                         \
  PLANRUN_INTRINSIC Pair two(Pair a) { return {one(a.x), one(a.y)}; }
#define PLANRUN_BINARY(Type, Pair, narrow, one, two, result) \
  PLANRUN_INTRINSIC Type one(Type x, Type y) {               \
    const float a = planrun_widen(x), b = planrun_widen(y);  \
    return narrow(result);                                   \
  }                                                          \
  PLANRUN_INTRINSIC Pair two(Pair a, Pair b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define PLANRUN_TERNARY(Type, Pair, narrow, one, two, result)                     \
  PLANRUN_INTRINSIC Type one(Type x, Type y, Type z) {                            \
    const float a = planrun_widen(x), b = planrun_widen(y), c = planrun_widen(z); \
    return narrow(result);                                                        \
  }                                                                               \
  PLANRUN_INTRINSIC Pair two(Pair a, Pair b, Pair c) { return {one(a.x, b.x, c.x), one(a.y, b.y, c.y)}; }
#define PLANRUN_TEST(Type, Pair, narrow, one, two, both, result)                                        \
  PLANRUN_INTRINSIC bool one(Type x, Type y) {                                                          \
    const float a = planrun_widen(x), b = planrun_widen(y);                                             \
    return result;                                                                                      \
  }                                                                                                     \
  PLANRUN_INTRINSIC Pair two(Pair a, Pair b) { return {narrow(one(a.x, b.x)), narrow(one(a.y, b.y))}; } \
  PLANRUN_INTRINSIC bool both(Pair a, Pair b) { return one(a.x, b.x) && one(a.y, b.y); }
#define PLANRUN_SUM(Type, Pair, narrow, atomic)                        \
  PLANRUN_INTRINSIC Type atomic(Type* address, Type value) {           \
    const planrun_atomic whole(address, sizeof(Type), planrun_update); \
    return std::exchange(*address, __hadd(*address, value));           \
  }                                                                    \
  PLANRUN_INTRINSIC Pair atomic(Pair* address, Pair a) { return {atomic(&address->x, a.x), atomic(&address->y, a.y)}; }
#define PLANRUN_BOTH(kind, ...)                                    \
  PLANRUN_EXPAND(kind(__half, __half2, __float2half, __VA_ARGS__)) \
  PLANRUN_EXPAND(kind(__nv_bfloat16, __nv_bfloat162, __float2bfloat16, __VA_ARGS__))
#define PLANRUN_EXPAND(...) __VA_ARGS__  // MSVC would pass __VA_ARGS__ on as one argument
PLANRUN_BOTH(PLANRUN_UNARY, __hneg, __hneg2, -a)
PLANRUN_BOTH(PLANRUN_UNARY, __habs, __habs2, fabsf(a))
PLANRUN_BOTH(PLANRUN_UNARY, hrcp, h2rcp, 1 / a)
PLANRUN_BOTH(PLANRUN_UNARY, hexp10, h2exp10, powf(10, a))
PLANRUN_BOTH(PLANRUN_UNARY, hsqrt, h2sqrt, sqrtf(a))
PLANRUN_BOTH(PLANRUN_UNARY, hrsqrt, h2rsqrt, rsqrtf(a))
PLANRUN_BOTH(PLANRUN_UNARY, hexp, h2exp, expf(a))
PLANRUN_BOTH(PLANRUN_UNARY, hexp2, h2exp2, exp2f(a))
PLANRUN_BOTH(PLANRUN_UNARY, hlog, h2log, logf(a))
PLANRUN_BOTH(PLANRUN_UNARY, hlog2, h2log2, log2f(a))
PLANRUN_BOTH(PLANRUN_UNARY, hlog10, h2log10, log10f(a))
PLANRUN_BOTH(PLANRUN_UNARY, hsin, h2sin, sinf(a))
PLANRUN_BOTH(PLANRUN_UNARY, hcos, h2cos, cosf(a))
PLANRUN_BOTH(PLANRUN_UNARY, htanh, h2tanh, tanhf(a))
PLANRUN_BOTH(PLANRUN_UNARY, hceil, h2ceil, ceilf(a))
PLANRUN_BOTH(PLANRUN_UNARY, hfloor, h2floor, floorf(a))
PLANRUN_BOTH(PLANRUN_UNARY, htrunc, h2trunc, truncf(a))
PLANRUN_BOTH(PLANRUN_UNARY, hrint, h2rint, rintf(a))
PLANRUN_BOTH(PLANRUN_BINARY, __hadd, __hadd2, a + b)
PLANRUN_BOTH(PLANRUN_BINARY, __hsub, __hsub2, a - b)
PLANRUN_BOTH(PLANRUN_BINARY, __hmul, __hmul2, a * b)
PLANRUN_BOTH(PLANRUN_BINARY, __hadd_rn, __hadd2_rn, a + b)
PLANRUN_BOTH(PLANRUN_BINARY, __hsub_rn, __hsub2_rn, a - b)
PLANRUN_BOTH(PLANRUN_BINARY, __hmul_rn, __hmul2_rn, a * b)
PLANRUN_BOTH(PLANRUN_BINARY, __hadd_sat, __hadd2_sat, __saturatef(a + b))
PLANRUN_BOTH(PLANRUN_BINARY, __hsub_sat, __hsub2_sat, __saturatef(a - b))
PLANRUN_BOTH(PLANRUN_BINARY, __hmul_sat, __hmul2_sat, __saturatef(a * b))
PLANRUN_BOTH(PLANRUN_BINARY, __hdiv, __h2div, a / b)
PLANRUN_BOTH(PLANRUN_BINARY, __hmax, __hmax2, fmaxf(a, b))
PLANRUN_BOTH(PLANRUN_BINARY, __hmin, __hmin2, fminf(a, b))
PLANRUN_BOTH(PLANRUN_BINARY, __hmax_nan, __hmax2_nan, a > b || a != a ? a : b)
PLANRUN_BOTH(PLANRUN_BINARY, __hmin_nan, __hmin2_nan, a < b || a != a ? a : b)
PLANRUN_BOTH(PLANRUN_TERNARY, __hfma, __hfma2, fmaf(a, b, c))
PLANRUN_BOTH(PLANRUN_TERNARY, __hfma_sat, __hfma2_sat, __saturatef(fmaf(a, b, c)))
PLANRUN_BOTH(PLANRUN_TERNARY, __hfma_relu, __hfma2_relu, fmaf(a, b, c) < 0 ? 0 : fmaf(a, b, c))
PLANRUN_BOTH(PLANRUN_TEST, __heq, __heq2, __hbeq2, a == b)
PLANRUN_BOTH(PLANRUN_TEST, __hne, __hne2, __hbne2, a < b || a > b)
PLANRUN_BOTH(PLANRUN_TEST, __hneu, __hneu2, __hbneu2, a != b)
PLANRUN_BOTH(PLANRUN_TEST, __hlt, __hlt2, __hblt2, a < b)
PLANRUN_BOTH(PLANRUN_TEST, __hle, __hle2, __hble2, a <= b)
PLANRUN_BOTH(PLANRUN_TEST, __hgt, __hgt2, __hbgt2, a > b)
PLANRUN_BOTH(PLANRUN_TEST, __hge, __hge2, __hbge2, a >= b)
PLANRUN_BOTH(PLANRUN_SUM, atomicAdd)

#define PLANRUN_ARITHMETIC(Type, sign, function)                                       \
  PLANRUN_OPERATOR(Type) Same operator sign(Same a, Same b) { return function(a, b); } \
  PLANRUN_OPERATOR(Type) Same& operator sign##=(Same& a, std::common_type_t<Same> b) { return a = function(a, b); }
#define PLANRUN_COMPARISON(Type, sign, function) \
  PLANRUN_OPERATOR(Type) bool operator sign(Same a, Same b) { return function(a, b); }
// The operators are templates too, and convert neither side.
#define PLANRUN_OPERATOR(Type) template <class Same, std::enable_if_t<std::is_same_v<Same, Type>, int> = 0> inline
#define PLANRUN_OPERATORS(Type, two, divide, all)                          \
  PLANRUN_OPERATOR(Type) Same operator-(Same a) { return __hneg##two(a); } \
  PLANRUN_ARITHMETIC(Type, +, __hadd##two)                                 \
  PLANRUN_ARITHMETIC(Type, -, __hsub##two)                                 \
  PLANRUN_ARITHMETIC(Type, *, __hmul##two)                                 \
  PLANRUN_ARITHMETIC(Type, /, divide)                                      \
  PLANRUN_COMPARISON(Type, ==, all##eq##two)                               \
  PLANRUN_COMPARISON(Type, !=, all##neu##two)                              \
  PLANRUN_COMPARISON(Type, <, all##lt##two)                                \
  PLANRUN_COMPARISON(Type, <=, all##le##two)                               \
  PLANRUN_COMPARISON(Type, >, all##gt##two)                                \
  PLANRUN_COMPARISON(Type, >=, all##ge##two)
#ifndef __CUDA_NO_HALF_OPERATORS__
PLANRUN_OPERATORS(__half, , __hdiv, __h)
#endif
#ifndef __CUDA_NO_HALF2_OPERATORS__
PLANRUN_OPERATORS(__half2, 2, __h2div, __hb)
#endif
PLANRUN_OPERATORS(__nv_bfloat16, , __hdiv, __h)
PLANRUN_OPERATORS(__nv_bfloat162, 2, __h2div, __hb)

// `Largest` is the bits of the largest finite number, at which a conversion saturates. A format whose NaN is 0x80 has
// no negative zero.
template <int FractionBits, int Bias, int Largest, int Nan>
struct planrun_fp8 {
  unsigned char __x;
  planrun_fp8() = default;
  explicit planrun_fp8(float x) {
    const float largest = planrun_decode(Largest, FractionBits, Bias);
    const int size = planrun_encode(fminf(fabsf(x), largest), FractionBits, Bias);
    const int sign = size || Nan != 0x80 ? __float_as_uint(x) >> 24 & 0x80 : 0;
    __x = static_cast<unsigned char>(x != x ? Nan : sign | size);
  }
  template <class Type, class = decltype(planrun_widen(std::declval<Type>())), class = std::enable_if_t<std::is_class_v<Type>>>
  explicit planrun_fp8(Type x) : planrun_fp8(planrun_widen(x)) {}
  explicit operator float() const {
    const int rest = __x & 0x7F;
    if (__x == Nan || (rest > Largest && rest != 0x7C)) return NAN;
    const float size = rest > Largest ? INFINITY : planrun_decode(rest, FractionBits, Bias);
    return __x >> 7 ? -size : size;
  }
  explicit operator __half() const { return __float2half(float(*this)); }
  explicit operator __nv_bfloat16() const { return __float2bfloat16(float(*this)); }
};
using __nv_fp8_e4m3 = planrun_fp8<3, 7, 0x7E, 0x7F>;
using __nv_fp8_e5m2 = planrun_fp8<2, 15, 0x7B, 0x7F>;
using __hip_fp8_e4m3 = __nv_fp8_e4m3;
using __hip_fp8_e5m2 = __nv_fp8_e5m2;
using __hip_fp8_e4m3_fnuz = planrun_fp8<3, 8, 0x7F, 0x80>;
using __hip_fp8_e5m2_fnuz = planrun_fp8<2, 16, 0x7F, 0x80>;

using __nv_fp8_storage_t = unsigned char;
using __nv_fp8x2_storage_t = unsigned short;
enum __nv_saturation_t { __NV_SATFINITE = 1 };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };
inline unsigned char __nv_cvt_float_to_fp8(float x, __nv_saturation_t, __nv_fp8_interpretation_t format) {
  return format == __NV_E4M3 ? __nv_fp8_e4m3(x).__x : __nv_fp8_e5m2(x).__x;
}
inline __half_raw __nv_cvt_fp8_to_halfraw(unsigned char bits, __nv_fp8_interpretation_t format) {
  return __float2half(format == __NV_E4M3 ? float(planrun_cast<__nv_fp8_e4m3>(bits)) : float(planrun_cast<__nv_fp8_e5m2>(bits)));
}
inline unsigned char __nv_cvt_halfraw_to_fp8(__half x, __nv_saturation_t how, __nv_fp8_interpretation_t format) {
  return __nv_cvt_float_to_fp8(planrun_widen(x), how, format);
}
inline unsigned char __nv_cvt_bfloat16raw_to_fp8(__nv_bfloat16 x, __nv_saturation_t how, __nv_fp8_interpretation_t format) {
  return __nv_cvt_float_to_fp8(planrun_widen(x), how, format);
}
inline unsigned short __nv_cvt_float2_to_fp8x2(float2 both, __nv_saturation_t how, __nv_fp8_interpretation_t format) {
  return __nv_cvt_float_to_fp8(both.x, how, format) | __nv_cvt_float_to_fp8(both.y, how, format) << 8;
}
inline __half2_raw __nv_cvt_fp8x2_to_halfraw2(unsigned short bits, __nv_fp8_interpretation_t format) {
  return {__nv_cvt_fp8_to_halfraw(bits & 255, format).x, __nv_cvt_fp8_to_halfraw(bits >> 8, format).x};
}
