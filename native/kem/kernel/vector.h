/*
 * The vector layer. The compiler's vector extensions supply the operators; an instruction set adds
 * only its width and its byte shuffle. The plain kernel has no shuffle, and no intrinsics at all.
 */
#ifndef MCT_KERNEL_VECTOR_H
#define MCT_KERNEL_VECTOR_H

#include "kem/kernel.h"

#include <string.h>

#if defined(KERNEL_avx2)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define SHUFFLE(table, index) _mm256_shuffle_epi8((__m256i)(table), (__m256i)(index))
#elif defined(KERNEL_ssse3)
#include <tmmintrin.h>
#define VECTOR_BYTES 16
#define SHUFFLE(table, index) _mm_shuffle_epi8((__m128i)(table), (__m128i)(index))
#elif defined(KERNEL_neon)
#include <arm_neon.h>
#define VECTOR_BYTES 16
#define SHUFFLE(table, index) vqtbl1q_u8((uint8x16_t)(table), (uint8x16_t)(index))
#elif defined(KERNEL_wasm)
#include <wasm_simd128.h>
#define VECTOR_BYTES 16
#define SHUFFLE(table, index) wasm_i8x16_swizzle((v128_t)(table), (v128_t)(index))
#else
#define VECTOR_BYTES 16
#endif

/* One register, divided in different ways. A comparison gives a mask in each lane. */
typedef uint64_t vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t lanes8 __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t lanes16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t lanes32 __attribute__((vector_size(VECTOR_BYTES)));

enum { LANES16 = VECTOR_BYTES / 2, LANES32 = VECTOR_BYTES / 4, LANES64 = VECTOR_BYTES / 8 };

/* Short arrays of vectors stay in registers only if the loops over them are unrolled. */
#define UNROLL _Pragma("GCC unroll 16")
#define DO_NOT_UNROLL _Pragma("GCC unroll 1")
#define ALWAYS_INLINE __attribute__((always_inline)) inline

static inline vector load(const void *memory)
{
    vector value;
    memcpy(&value, memory, sizeof value);
    return value;
}

static inline void store(void *memory, vector value)
{
    memcpy(memory, &value, sizeof value);
}

static inline void xor_into(void *memory, vector value)
{
    store(memory, load(memory) ^ value);
}

static inline vector repeat8(uint8_t value)
{
    return (vector)((lanes8){0} + value);
}

static inline vector repeat16(uint16_t value)
{
    return (vector)((lanes16){0} + (int16_t)value);
}

static inline vector repeat32(uint32_t value)
{
    return (vector)((lanes32){0} + value);
}

/* first, first + 1, first + 2, ... */
static inline lanes16 count16(size_t first)
{
    static const uint16_t steps[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (lanes16)load(steps) + (int16_t)first;
}

static inline lanes32 count32(size_t first)
{
    static const uint32_t steps[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return (lanes32)load(steps) + (uint32_t)first;
}

/* Turns one bit of each 16-bit lane into that lane's mask. */
static inline vector spread_bit16(vector value, int bit)
{
    return (vector)((lanes16)(value << (15 - bit)) >> 15);
}

/* The XOR of the 16-bit lanes. */
static inline uint16_t fold16(vector value)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < LANES64; i++) {
        sum ^= value[i];
    }
    sum ^= sum >> 32;
    return (uint16_t)(sum ^ sum >> 16);
}

static inline unsigned parity(vector value)
{
    unsigned sum = fold16(value);
    for (unsigned shift = 8; shift > 0; shift /= 2) {
        sum ^= sum >> shift;
    }
    return sum & 1;
}

#ifdef SHUFFLE
/*
 * Looks each byte of `index` up in a table of 16 bytes, repeated to fill its vector. An index of
 * 0xff gives zero. The table is in a register, so a secret index forms no address.
 */
static inline vector look_up(vector table, vector index)
{
    return (vector)SHUFFLE(table, index);
}
#endif

#endif
