/*
 * Poly1305 (RFC 8439) on vectors, after Goll and Gueron. With L lanes, each lane takes every Lth
 * block and runs Horner's rule in r^L. At the end the lanes are multiplied by r^L, ..., r^2, r and
 * added up. Empty blocks go before the message, so that its last block falls in the last place.
 * tests/crypto/kernels.c holds it equal to libsodium's.
 */
#include "crypto/ciphers.h"

#include <string.h>

/*
 * An instruction set supplies the product of the lanes' low 32 bits, and gathers the halves of a
 * row of L blocks into lanes.
 */
#if defined(__AVX2__)
#include <immintrin.h>
enum { LANES = 4 };
typedef uint64_t lanes __attribute__((vector_size(8 * LANES)));
static const lanes BLOCK_OF_LANE = {0, 2, 1, 3};
#define PRODUCT(a, b) ((lanes)_mm256_mul_epu32((__m256i)(a), (__m256i)(b)))
#define LOW_HALVES(a, b) ((lanes)_mm256_unpacklo_epi64((__m256i)(a), (__m256i)(b)))
#define HIGH_HALVES(a, b) ((lanes)_mm256_unpackhi_epi64((__m256i)(a), (__m256i)(b)))
/* Otherwise GCC makes all the products before any sum, and has no registers for them. */
#define SETTLE(value) __asm__("" : "+x"(value))
#else
#include <wasm_simd128.h>
enum { LANES = 2 };
typedef uint64_t lanes __attribute__((vector_size(8 * LANES)));
static const lanes BLOCK_OF_LANE = {0, 1};
/* In assembly, since Clang turns the intrinsic into a 64-bit product, which costs three of these.
 */
static inline lanes wide_product(v128_t a, v128_t b)
{
    v128_t product;
    __asm__("local.get %1\nlocal.get %2\ni64x2.extmul_low_i32x4_u\nlocal.set %0"
            : "=r"(product)
            : "r"(a), "r"(b));
    return (lanes)product;
}
#define NARROW(a) wasm_i32x4_shuffle((v128_t)(a), (v128_t)(a), 0, 2, 0, 2)
#define PRODUCT(a, b) wide_product(NARROW(a), NARROW(b))
#define LOW_HALVES(a, b) __builtin_shufflevector(a, b, 0, 2)
#define HIGH_HALVES(a, b) __builtin_shufflevector(a, b, 1, 3)
#define SETTLE(value) (void)0
#endif

/* Short arrays of vectors stay in registers only if the loops over them are unrolled. */
#define UNROLL _Pragma("GCC unroll 8")
#define INLINE static inline __attribute__((always_inline))

enum {
    BLOCK_BYTES = POLY1305_BLOCK_BYTES,
    ROW_BYTES = LANES * BLOCK_BYTES,
    LIMBS = 5,
    LIMB_BITS = 26,
    LIMB_MASK = (1 << LIMB_BITS) - 1,
};

/*
 * In each lane, a number modulo p = 2^130 - 5. A "carried" one has limbs below 2^26 + 2^12, and
 * only those are multiplied. A limb of their product is below 2^57, so two products and a block
 * fit.
 */
struct number {
    lanes limb[LIMBS];
};

/* low + 2^64 high + 2^128 top */
INLINE struct number from_words(lanes low, lanes high, lanes top)
{
    return (struct number){{low & LIMB_MASK, low >> 26 & LIMB_MASK,
                            (low >> 52 | high << 12) & LIMB_MASK, high >> 14 & LIMB_MASK,
                            high >> 40 | top << 24}};
}

INLINE struct number read_row(const uint8_t row[ROW_BYTES], lanes top)
{
    lanes first;
    lanes second;
    memcpy(&first, row, sizeof first);
    memcpy(&second, row + sizeof first, sizeof second);
    return from_words(LOW_HALVES(first, second), HIGH_HALVES(first, second), top);
}

INLINE lanes times_five(lanes value)
{
    return value + (value << 2);
}

/* sum + a b, not carried. What passes 2^130 comes back five times over. */
INLINE struct number add_product(struct number sum, struct number a, const struct number *b)
{
    UNROLL
    for (int i = 0; i < LIMBS; i++) {
        UNROLL
        for (int j = 0; j < LIMBS; j++) {
            const lanes factor = i + j < LIMBS ? b->limb[j] : times_five(b->limb[j]);
            sum.limb[(i + j) % LIMBS] += PRODUCT(a.limb[i], factor);
            SETTLE(sum.limb[(i + j) % LIMBS]);
        }
    }
    return sum;
}

INLINE void carry_limb(struct number *n, int from)
{
    const lanes excess = n->limb[from] >> LIMB_BITS;
    n->limb[from] &= LIMB_MASK;
    n->limb[(from + 1) % LIMBS] += from + 1 < LIMBS ? excess : times_five(excess);
}

/* Two chains, from limbs 0 and 3, which the processor runs side by side. */
INLINE struct number carry(struct number n)
{
    static const int order[] = {0, 3, 1, 4, 2, 0, 3};
    UNROLL
    for (size_t i = 0; i < sizeof order / sizeof order[0]; i++) {
        carry_limb(&n, order[i]);
    }
    return n;
}

INLINE struct number multiply(struct number a, const struct number *b)
{
    return carry(add_product((struct number){0}, a, b));
}

struct powers {
    struct number one_row;  /* r^L */
    struct number two_rows; /* r^2L */
    struct number last_row; /* r^(L - i), in the lane of block i */
};

static void compute_powers(struct powers *powers, const uint64_t r[2])
{
    const lanes zero = {0};
    struct number square =
        from_words(zero + (r[0] & 0x0ffffffc0fffffff), zero + (r[1] & 0x0ffffffc0ffffffc), zero);
    powers->last_row = square;
    UNROLL
    for (unsigned bit = 1; bit < LANES; bit *= 2) {
        const lanes wanted = (lanes)((BLOCK_OF_LANE & bit) == 0);
        struct number square_or_one;
        UNROLL
        for (int i = 0; i < LIMBS; i++) {
            square_or_one.limb[i] = (square.limb[i] & wanted) | ((i == 0 ? 1 : 0) & ~wanted);
        }
        powers->last_row = multiply(square_or_one, &powers->last_row);
        square = multiply(square, &square);
    }
    powers->one_row = square;
    powers->two_rows = multiply(square, &square);
}

/* Rows of whole blocks, two for each carry while they last. */
static void absorb_rows(struct number *sum, const uint8_t *rows, size_t count,
                        const struct powers *powers)
{
    const lanes top = (lanes){0} + 1;
    struct number h = *sum;
    for (; count >= 2; count -= 2, rows += 2 * ROW_BYTES) {
        const struct number pair =
            add_product(read_row(rows + ROW_BYTES, top), read_row(rows, top), &powers->one_row);
        h = carry(add_product(pair, h, &powers->two_rows));
    }
    if (count == 1) {
        h = carry(add_product(read_row(rows, top), h, &powers->one_row));
    }
    *sum = h;
}

/* Adds up the lanes, reduces the sum below p, and adds s modulo 2^128. */
static void finish(uint8_t authenticator[AUTHENTICATOR_BYTES], struct number sum,
                   const uint8_t s[BLOCK_BYTES])
{
    uint64_t h[LIMBS] = {0};
    UNROLL
    for (int i = 0; i < LIMBS; i++) {
        UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            h[i] += sum.limb[i][lane];
        }
    }
    /* After this h < 2p. So h mod p is h - p if h + 5 reaches 2^130, and otherwise h. */
    h[0] += 5 * (h[4] >> LIMB_BITS);
    h[4] &= LIMB_MASK;
    uint64_t overflow = 5;
    UNROLL
    for (int i = 0; i < LIMBS; i++) {
        overflow = (overflow + h[i]) >> LIMB_BITS;
    }
    /* Modulo 2^128, to subtract p is to add 5. */
    uint64_t pending = 5 * overflow + h[0];
    UNROLL
    for (size_t i = 0; i < 4; i++) {
        uint32_t word;
        memcpy(&word, s + 4 * i, sizeof word);
        pending += word + (h[i + 1] << (LIMB_BITS * (i + 1) - 32 * i));
        word = (uint32_t)pending;
        memcpy(authenticator + 4 * i, &word, sizeof word);
        pending >>= 32;
    }
}

/* The part of the message that is still to be read. */
struct reader {
    struct span part;
    const struct span *next;
};

static const uint8_t *take(struct reader *reader, size_t length)
{
    const uint8_t *bytes = reader->part.bytes;
    reader->part = (struct span){bytes + length, reader->part.length - length};
    return bytes;
}

static void gather(uint8_t *out, size_t length, struct reader *reader)
{
    while (length > 0) {
        while (reader->part.length == 0) {
            reader->part = *reader->next++;
        }
        const size_t some = length < reader->part.length ? length : reader->part.length;
        memcpy(out, take(reader, some), some);
        out += some;
        length -= some;
    }
}

void mct_poly1305_on_vectors(uint8_t authenticator[AUTHENTICATOR_BYTES], const struct span *parts,
                             size_t count, const uint8_t key[KEY_BYTES])
{
    uint64_t r[2];
    struct powers powers;
    memcpy(r, key, sizeof r);
    compute_powers(&powers, r);

    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        left += parts[i].length;
    }
    size_t empty_blocks = (0 - (left + BLOCK_BYTES - 1) / BLOCK_BYTES) % LANES;
    struct reader reader = {.next = parts};
    struct number h = {0};
    while (left > 0) {
        const size_t rows = reader.part.length / ROW_BYTES;
        if (rows > 0) {
            absorb_rows(&h, take(&reader, rows * ROW_BYTES), rows, &powers);
            left -= rows * ROW_BYTES;
            continue;
        }
        /* The first row, one that spans two parts, or a last one whose last block is short. */
        uint8_t row[ROW_BYTES + 1] = {0};
        const size_t start = empty_blocks * BLOCK_BYTES;
        const size_t end = start + left < ROW_BYTES ? start + left : ROW_BYTES;
        gather(row + start, end - start, &reader);
        row[end] = 1;
        const lanes whole =
            (lanes)((BLOCK_OF_LANE >= empty_blocks) & (BLOCK_OF_LANE < end / BLOCK_BYTES));
        h = carry(add_product(read_row(row, whole & 1), h, &powers.one_row));
        left -= end - start;
        empty_blocks = 0;
    }
    finish(authenticator, multiply(h, &powers.last_row), key + sizeof r);
}
