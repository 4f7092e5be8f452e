// The pure instructions, each named by its operation and type, with the bits that `cmm_vm::arithmetic` gives.
//
// Integers are held unsigned, because signed overflow is undefined in OpenCL C.

#pragma OPENCL FP_CONTRACT OFF

typedef uint i32;
typedef ulong i64;
typedef float f32;

#define ORDERED(T, AS)                                                                                                 \
    INLINE T add_##T(T a, T b) { return a + b; }                                                                       \
    INLINE T sub_##T(T a, T b) { return a - b; }                                                                       \
    INLINE T mul_##T(T a, T b) { return a * b; }                                                                       \
    INLINE T neg_##T(T a) { return -a; }                                                                               \
    INLINE i32 eq_##T(T a, T b) { return a == b; }                                                                     \
    INLINE i32 ne_##T(T a, T b) { return a != b; }                                                                     \
    INLINE i32 lt_##T(T a, T b) { return (AS)a < (AS)b; }                                                              \
    INLINE i32 le_##T(T a, T b) { return (AS)a <= (AS)b; }                                                             \
    INLINE i32 gt_##T(T a, T b) { return (AS)a > (AS)b; }                                                              \
    INLINE i32 ge_##T(T a, T b) { return (AS)a >= (AS)b; }

// The caller has ruled out a zero divisor. The least integer over -1 is undefined too, so -1 never reaches a division.
// OpenCL C takes the count of a shift modulo the width, as C-- does.
#define INTEGER(T, SIGNED)                                                                                             \
    ORDERED(T, SIGNED)                                                                                                 \
    INLINE T div_##T(T a, T b) { return (SIGNED)b == -1 ? -a : (T)((SIGNED)a / (SIGNED)b); }                           \
    INLINE T rem_##T(T a, T b) { return (SIGNED)b == -1 ? 0 : (T)((SIGNED)a % (SIGNED)b); }                            \
    INLINE T min_##T(T a, T b) { return lt_##T(a, b) ? a : b; }                                                        \
    INLINE T max_##T(T a, T b) { return lt_##T(a, b) ? b : a; }                                                        \
    INLINE T abs_##T(T a) { return (SIGNED)a < 0 ? -a : a; }                                                           \
    INLINE T and_##T(T a, T b) { return a & b; }                                                                       \
    INLINE T or_##T(T a, T b) { return a | b; }                                                                        \
    INLINE T xor_##T(T a, T b) { return a ^ b; }                                                                       \
    INLINE T shl_##T(T a, i32 count) { return a << count; }                                                            \
    INLINE T shr_##T(T a, i32 count) { return (T)((SIGNED)a >> count); }                                               \
    INLINE T ushr_##T(T a, i32 count) { return a >> count; }                                                           \
    INLINE T rotl_##T(T a, i32 count) { return a << count | a >> -count; }                                             \
    INLINE i32 not_##T(T a) { return a == 0; }                                                                         \
    INLINE i32 clz_##T(T a) { return (i32)clz(a); }                                                                    \
    INLINE i32 popcount_##T(T a) { return (i32)popcount(a); }

// `fmin` and `fmax` drop a NaN and may give either zero, so `min` and `max` are spelt out: equal values differ at most
// in the sign of zero, and the sum of unordered ones is a NaN. A cast to an integer is undefined out of its range.
//
// PoCL's `floor`, `ceil` and `trunc` make such a cast, so a NaN that its compiler can foresee gives any result. They
// get only magnitudes below `ALL_WHOLE`, where the type's fractions end.
#define FLOATING(T, NAME, BITS, BITS_NAME, CANONICAL_NAN, ALL_WHOLE)                                                   \
    ORDERED(T, T)                                                                                                      \
    INLINE T div_##T(T a, T b) { return a / b; }                                                                       \
    INLINE T min_##T(T a, T b) {                                                                                       \
        return a < b ? a : b < a ? b : a == b ? as_##NAME(as_##BITS_NAME(a) | as_##BITS_NAME(b)) : a + b;              \
    }                                                                                                                  \
    INLINE T max_##T(T a, T b) {                                                                                       \
        return a > b ? a : b > a ? b : a == b ? as_##NAME(as_##BITS_NAME(a) & as_##BITS_NAME(b)) : a + b;              \
    }                                                                                                                  \
    INLINE T abs_##T(T a) { return fabs(a); }                                                                          \
    INLINE T sqrt_##T(T a) { return sqrt(a); }                                                                         \
    INLINE T floor_##T(T a) { return fabs(a) < ALL_WHOLE ? floor(a) : a; }                                             \
    INLINE T ceil_##T(T a) { return fabs(a) < ALL_WHOLE ? ceil(a) : a; }                                               \
    INLINE T trunc_##T(T a) { return fabs(a) < ALL_WHOLE ? trunc(a) : a; }                                             \
    INLINE T round_##T(T a) {                                                                                          \
        T whole = trunc_##T(a);                                                                                        \
        return fabs(a - whole) >= 0.5f ? whole + (a < 0 ? -1 : 1) : whole;                                             \
    }                                                                                                                  \
    INLINE T fma_##T(T a, T b, T c) { return fma(a, b, c); }                                                           \
    INLINE BITS to_bits_##T(T a) { return a != a ? CANONICAL_NAN : as_##BITS_NAME(a); }                                \
    INLINE T from_bits_##BITS(BITS a) { return as_##NAME(a); }                                                         \
    INLINE T T##_from_i32(i32 a) { return (T)(int)a; }                                                                 \
    INLINE i32 i32_from_##T(T a) { return a != a ? 0 : a >= 0x1p31f ? INT_MAX : a <= -0x1p31f ? INT_MIN : (int)a; }    \
    INLINE i64 i64_from_##T(T a) { return a != a ? 0 : a >= 0x1p63f ? LONG_MAX : a <= -0x1p63f ? LONG_MIN : (long)a; }

INTEGER(i32, int)
INTEGER(i64, long)
FLOATING(f32, float, i32, uint, NAN_F32, 0x1p23f)

INLINE i32 i32_from_i64(i64 a) { return (i32)a; }
INLINE i64 i64_from_i32(i32 a) { return (i64)(long)(int)a; }

// Devices without a 64-bit conversion may round twice. This keeps the top 32 bits, the last of which also stands for
// all that were dropped, so the one rounding is that of a 32-bit conversion.
INLINE f32 f32_from_i64(i64 a) {
    ulong magnitude = abs_i64(a);
    uint dropped = 32 - clz((uint)(magnitude >> 32));
    uint top = (uint)(magnitude >> dropped) | ((magnitude >> dropped << dropped) != magnitude);
    float rounded = (float)top * as_float((127 + dropped) << 23);
    return (long)a < 0 ? -rounded : rounded;
}

#if USES_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef double f64;

FLOATING(f64, double, i64, ulong, NAN_F64, 0x1p52)

INLINE f64 f64_from_i64(i64 a) { return (f64)(long)a; }
INLINE f64 f64_from_f32(f32 a) { return (f64)a; }
INLINE f32 f32_from_f64(f64 a) { return (f32)a; }
#endif
