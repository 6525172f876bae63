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
  Type() = default;                                                           \
  template <class From, class = std::enable_if_t<std::is_arithmetic_v<From>>> \
  Type(From value) : bits(planrun_narrow_##name(float(value))) {}             \
  operator float() const { return planrun_widen_##name(bits); }

struct __half {
  uint16_t bits;
#ifndef __CUDA_NO_HALF_CONVERSIONS__
  PLANRUN_CONVERSIONS(__half, half)
#endif
};
struct __nv_bfloat16 {
  uint16_t bits;
#ifndef __CUDA_NO_BFLOAT16_CONVERSIONS__
  PLANRUN_CONVERSIONS(__nv_bfloat16, bfloat16)
#endif
};
using half = __half;
using nv_bfloat16 = __nv_bfloat16;
using __hip_bfloat16 = __nv_bfloat16;

#define PLANRUN_FUNCTIONS(Type, name)                                                                \
  inline float __##name##2float(Type x) { return planrun_widen_##name(x.bits); }                     \
  inline Type __float2##name(float x) { return planrun_cast<Type>(planrun_narrow_##name(x)); }       \
  inline Type __float2##name##_rn(float x) { return __float2##name(x); }                             \
  inline unsigned short __##name##_as_ushort(Type x) { return x.bits; }                              \
  inline Type __ushort_as_##name(unsigned short bits) { return planrun_cast<Type>(bits); }           \
  inline float planrun_widen(Type x) { return __##name##2float(x); }                                 \
  inline Type __hadd(Type a, Type b) { return __float2##name(planrun_widen(a) + planrun_widen(b)); } \
  inline Type __hsub(Type a, Type b) { return __float2##name(planrun_widen(a) - planrun_widen(b)); } \
  inline Type __hmul(Type a, Type b) { return __float2##name(planrun_widen(a) * planrun_widen(b)); } \
  inline Type __hdiv(Type a, Type b) { return __float2##name(planrun_widen(a) / planrun_widen(b)); } \
  inline Type __hneg(Type a) { return __float2##name(-planrun_widen(a)); }                           \
  inline Type __hfma(Type a, Type b, Type c) { return __float2##name(fmaf(planrun_widen(a), planrun_widen(b), planrun_widen(c))); }
PLANRUN_FUNCTIONS(__half, half)
PLANRUN_FUNCTIONS(__nv_bfloat16, bfloat16)

// The operators are templates, so that a source's own are preferred to them.
template <class Type>
struct planrun_has_operators {};
#ifndef __CUDA_NO_HALF_OPERATORS__
template <>
struct planrun_has_operators<__half> { using type = __half; };
#endif
template <>
struct planrun_has_operators<__nv_bfloat16> { using type = __nv_bfloat16; };
#define PLANRUN_OPERATOR template <class Type, class Same = typename planrun_has_operators<Type>::type> inline
#define PLANRUN_ARITHMETIC(sign, function)                                       \
  PLANRUN_OPERATOR Type operator sign(Type a, Type b) { return function(a, b); } \
  PLANRUN_OPERATOR Type& operator sign##=(Type& a, std::common_type_t<Type> b) { return a = function(a, b); }
#define PLANRUN_COMPARISON(sign) \
  PLANRUN_OPERATOR bool operator sign(Type a, Type b) { return planrun_widen(a) sign planrun_widen(b); }
PLANRUN_OPERATOR Type operator-(Type a) { return __hneg(a); }
PLANRUN_ARITHMETIC(+, __hadd)
PLANRUN_ARITHMETIC(-, __hsub)
PLANRUN_ARITHMETIC(*, __hmul)
PLANRUN_ARITHMETIC(/, __hdiv)
PLANRUN_COMPARISON(==)
PLANRUN_COMPARISON(!=)
PLANRUN_COMPARISON(<)
PLANRUN_COMPARISON(<=)
PLANRUN_COMPARISON(>)
PLANRUN_COMPARISON(>=)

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
