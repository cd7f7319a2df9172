/* Key generation and decapsulation on PQClean's inner functions. */
#include "kem/mceliece.h"

#include "crypto/secrets.h"

#include <string.h>

#include "controlbits.h"
#include "decrypt.h"
#include "root.h"
#include "sk_gen.h"
#include "uint64_sort.h"
#include "util.h"

enum { FIELD_SIZE = 1 << FIELD_BITS, WORDS = 112, WINDOW = KEY_ROWS - 32 };

struct workspace {
    struct {
        uint8_t s[ERROR_BYTES], order[FIELD_SIZE][4], element[ERROR_WEIGHT][2], seed[SEED_BYTES];
    } random;
    uint64_t sorted[FIELD_SIZE], matrix[KEY_ROWS][WORDS];
    int16_t pi[FIELD_SIZE];
    gf g[ERROR_WEIGHT + 1], support[CODE_LENGTH], column[CODE_LENGTH];
};

static uint64_t bit_mask(const uint64_t *row, size_t column)
{
    return -(row[column / 64] >> column % 64 & 1);
}

static bool find_pivot(struct workspace *w, size_t row)
{
    uint64_t *pivot = w->matrix[row];
    uint64_t found = 0;
    for (size_t c = row; c < (row < WINDOW ? row + 1 : WINDOW + 64); c++) {
        uint64_t any = 0;
        for (size_t k = row; k < KEY_ROWS; k++) {
            any |= bit_mask(w->matrix[k], c);
        }
        uint64_t swap = any & ~found;
        found |= any;
        for (size_t k = 0; c != row && k < KEY_ROWS; k++) {
            uint64_t d = (bit_mask(w->matrix[k], c) ^ bit_mask(w->matrix[k], row)) & swap & 1;
            w->matrix[k][c / 64] ^= d << c % 64;
            w->matrix[k][row / 64] ^= d << row % 64;
        }
        int16_t d = (int16_t)((w->pi[c] ^ w->pi[row]) & swap);
        w->pi[c] ^= d;
        w->pi[row] ^= d;
    }
    for (size_t k = row + 1; k < KEY_ROWS; k++) {
        uint64_t mask = ~bit_mask(pivot, row);
        for (size_t c = row / 64; c < WORDS; c++) {
            pivot[c] ^= w->matrix[k][c] & mask;
        }
    }
    return found != 0;
}

static bool attempt(struct workspace *w)
{
    gf element[ERROR_WEIGHT];
    for (size_t i = 0; i < ERROR_WEIGHT; i++) {
        element[i] = load_gf(w->random.element[i]);
    }
    if (genpoly_gen(w->g, element) != 0) {
        return false;
    }
    w->g[ERROR_WEIGHT] = 1;
    for (size_t i = 0; i < FIELD_SIZE; i++) {
        w->sorted[i] = (uint64_t)load4(w->random.order[i]) << 31 | i;
    }
    uint64_sort(w->sorted, FIELD_SIZE);
    for (size_t i = 0; i < FIELD_SIZE; i++) {
        if (i > 0 && w->sorted[i] >> 31 == w->sorted[i - 1] >> 31) {
            return false;
        }
        w->pi[i] = (int16_t)(w->sorted[i] % FIELD_SIZE);
    }
    memset(w->matrix, 0, sizeof w->matrix);
    for (size_t j = 0; j < CODE_LENGTH; j++) {
        gf point = bitrev((gf)w->pi[j]);
        gf entry = gf_inv(eval(w->g, point));
        for (size_t i = 0; i < ERROR_WEIGHT; i++, entry = gf_mul(entry, point)) {
            for (size_t k = 0; k < FIELD_BITS; k++) {
                w->matrix[i * FIELD_BITS + k][j / 64] |= (uint64_t)(entry >> k & 1) << j % 64;
            }
        }
    }
    for (size_t row = 0; row < KEY_ROWS; row++) {
        if (!find_pivot(w, row)) {
            return false;
        }
        for (size_t k = 0; k < KEY_ROWS; k++) {
            uint64_t mask = k == row ? 0 : bit_mask(w->matrix[k], row);
            for (size_t c = row / 64; c < WORDS; c++) {
                w->matrix[k][c] ^= w->matrix[row][c] & mask;
            }
        }
    }
    return true;
}

size_t mctiny_keygen_workspace_bytes(void)
{
    return sizeof(struct workspace);
}

size_t mctiny_one_time_secret_key_bytes(void)
{
    return MCTINY_SECRET_KEY_BYTES;
}

void mct_generate_long_term_key(uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES],
                                uint8_t secret_key[MCTINY_SECRET_KEY_BYTES], void *workspace,
                                const uint8_t seed[SEED_BYTES])
{
    struct workspace *w = workspace;
    memcpy(w->random.seed, seed, SEED_BYTES);
    do {
        SHAKE((uint8_t *)&w->random, sizeof w->random, {"\100", 1}, {w->random.seed, SEED_BYTES});
    } while (!attempt(w));
    for (size_t i = 0; i < KEY_ROWS; i++) {
        const uint8_t *row = (const uint8_t *)w->matrix[i] + KEY_ROWS / 8;
        for (size_t j = 0; j < KEY_ROW_BYTES; j++) {
            public_key[i * KEY_ROW_BYTES + j] = (uint8_t)(row[j] >> 3 | row[j + 1] << 5);
        }
    }
    memcpy(secret_key, w->random.s, ERROR_BYTES);
    memcpy(secret_key + ERROR_BYTES, w->g, 2 * ERROR_WEIGHT);
    controlbitsfrompermutation(secret_key + ERROR_BYTES + 2 * ERROR_WEIGHT, w->pi, FIELD_BITS,
                               FIELD_SIZE);
    WIPE(*w);
    mct_wipe_stack();
}

void mctiny_generate_one_time_key(uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES], uint8_t *secret_key,
                                  void *workspace, const uint8_t seed[MCTINY_SEED_BYTES])
{
    mct_generate_long_term_key(public_key, secret_key, workspace, seed);
}

void mct_decapsulate_long_term(uint8_t key[KEY_BYTES],
                               const uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                               const uint8_t secret_key[MCTINY_SECRET_KEY_BYTES])
{
    uint8_t error[ERROR_BYTES];
    uint8_t confirmation[HASH_BYTES];
    uint32_t wrong = (uint32_t)decrypt(error, secret_key + ERROR_BYTES, ciphertext);
    wrong |= ciphertext[SYNDROME_BYTES - 1] >> KEY_ROWS % 8;
    HASH(confirmation, {"\2", 1}, {error, ERROR_BYTES});
    for (size_t i = 0; i < HASH_BYTES; i++) {
        wrong |= confirmation[i] ^ ciphertext[SYNDROME_BYTES + i];
    }
    uint8_t valid = (uint8_t)((wrong - 1) >> 8);
    for (size_t i = 0; i < ERROR_BYTES; i++) {
        error[i] = (error[i] & valid) | (secret_key[i] & ~valid);
    }
    valid &= 1;
    HASH(key, {&valid, 1}, {error, ERROR_BYTES}, {ciphertext, MCTINY_CIPHERTEXT_BYTES});
    WIPE(error);
    mct_wipe_stack();
}

void mctiny_decapsulate(uint8_t key[MCTINY_KEY_BYTES],
                        const uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                        const uint8_t *one_time_secret_key)
{
    mct_decapsulate_long_term(key, ciphertext, one_time_secret_key);
}
