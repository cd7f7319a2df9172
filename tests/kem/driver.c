/* kem-driver KERNEL puts one kernel behind shell.h. Without an argument it lists the kernels. */
#include "kem/secret-key.h"

#include "shell.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct kernel *kernel;
static uint8_t *workspace;

/* The keys last made. */
static uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES];
static uint8_t long_term_key[MCTINY_SECRET_KEY_BYTES];
static struct one_time_key one_time_key;

static size_t make_one_time_key(void *output, const void *seed)
{
    (void)output;
    mct_generate_one_time_key_on(kernel, public_key, (uint8_t *)&one_time_key, workspace, seed);
    return 0;
}

static size_t make_long_term_key(void *secret_key, const void *seed)
{
    mct_generate_long_term_key_on(kernel, public_key, long_term_key, workspace, seed);
    memcpy(secret_key, long_term_key, sizeof long_term_key);
    return sizeof long_term_key;
}

static size_t get_public_key(void *output, const void *input)
{
    (void)input;
    memcpy(output, public_key, sizeof public_key);
    return sizeof public_key;
}

static size_t hash_public_key(void *hash, const void *input)
{
    (void)input;
    HASH(hash, {public_key, sizeof public_key});
    return HASH_BYTES;
}

/* Answers with the OR of the workspace's bytes, and leaves it dirty for the next key. */
static size_t inspect_workspace(void *output, const void *input)
{
    (void)input;
    uint8_t bits = 0;
    for (size_t i = 0; i < mctiny_keygen_workspace_bytes(); i++) {
        bits |= workspace[i];
    }
    memset(workspace, 0xa5, mctiny_keygen_workspace_bytes());
    *(uint8_t *)output = bits;
    return 1;
}

static size_t decapsulate(void *key, const void *ciphertext)
{
    mct_decapsulate_on(kernel, key, ciphertext, (const uint8_t *)&one_time_key);
    return KEY_BYTES;
}

static size_t decapsulate_long_term(void *key, const void *ciphertext)
{
    mct_decapsulate_long_term_on(kernel, key, ciphertext, long_term_key);
    return KEY_BYTES;
}

static size_t decode(void *error, const void *syndrome)
{
    return kernel->decode(error, &one_time_key.code, syndrome) != 0 ? ERROR_BYTES : 0;
}

static size_t syndrome(void *output, const void *error)
{
    mct_syndrome_on(kernel, output, public_key, error);
    return SYNDROME_BYTES;
}

/* On the library's own choice of kernel. Answers with the ciphertext, then the key. */
static size_t encapsulate(void *output, const void *seed)
{
    mct_encapsulate(output, (uint8_t *)output + MCTINY_CIPHERTEXT_BYTES, public_key, seed);
    return MCTINY_CIPHERTEXT_BYTES + KEY_BYTES;
}

static size_t expand_seed(void *positions, const void *seed)
{
    mct_error_from_seed(positions, seed);
    kernel->settle_draws(positions);
    return ERROR_WEIGHT * sizeof(uint16_t);
}

static size_t draw_positions(void *positions, const void *words)
{
    mct_draw_error(positions, words);
    kernel->settle_draws(positions);
    return ERROR_WEIGHT * sizeof(uint16_t);
}

struct bit_range {
    uint16_t first;
    uint16_t count;
    uint8_t seed[SEED_BYTES];
};

/* Answers with one byte more than should be written, which was 0xff before. */
static size_t error_bits(void *bits, const void *input)
{
    const struct bit_range *range = input;
    size_t length = (range->count + 7) / 8 + 1;
    memset(bits, 0xff, length);
    struct error_draws positions;
    mct_error_from_seed(&positions, range->seed);
    mct_error_bits_on(kernel, bits, &positions, range->first, range->count);
    return length;
}

static size_t multiply_block(void *product, const void *input)
{
    const uint8_t *block = input;
    *(uint16_t *)product = kernel->multiply_band(block, block + BLOCK_BYTES, BLOCK_ROW_BYTES);
    return sizeof(uint16_t);
}

/* The stages of key generation answer with nothing if they reject their input. */

static size_t minimal_polynomial(void *g, const void *coefficients)
{
    struct polynomial element;
    mct_read_polynomial(&element, coefficients);
    return kernel->minimal_polynomial(g, &element) ? ERROR_WEIGHT * sizeof(uint16_t) : 0;
}

static size_t order_field(void *order, const void *keys)
{
    static struct sort_space space;
    return kernel->order_field(order, &space, keys) ? FIELD_SIZE * sizeof(uint16_t) : 0;
}

/* Takes any support and scale. Answers with the free columns' order and a hash of the result. */
static size_t eliminate(void *output, const void *code)
{
    static struct matrix matrix;
    uint16_t *labels = output;
    for (size_t i = 0; i < FREE_COLUMNS; i++) {
        labels[i] = (uint16_t)i;
    }
    kernel->fill_matrix(&matrix, code);
    if (!kernel->eliminate(&matrix, labels)) {
        return 0;
    }
    HASH((uint8_t *)(labels + FREE_COLUMNS), {&matrix, sizeof matrix});
    return FREE_COLUMNS * sizeof *labels + HASH_BYTES;
}

static const struct command commands[] = {
    {"one-time-key", SEED_BYTES, make_one_time_key},
    {"long-term-key", SEED_BYTES, make_long_term_key},
    {"public-key", 0, get_public_key},
    {"public-key-hash", 0, hash_public_key},
    {"workspace", 0, inspect_workspace},
    {"decapsulate", MCTINY_CIPHERTEXT_BYTES, decapsulate},
    {"decapsulate-long-term", MCTINY_CIPHERTEXT_BYTES, decapsulate_long_term},
    {"decode", SYNDROME_BYTES, decode},
    {"syndrome", ERROR_BYTES, syndrome},
    {"encapsulate", SEED_BYTES, encapsulate},
    {"expand-seed", SEED_BYTES, expand_seed},
    {"draw-positions", ERROR_WEIGHT * sizeof(uint64_t), draw_positions},
    {"error-bits", sizeof(struct bit_range), error_bits},
    {"multiply-block", BLOCK_BYTES + BLOCK_ROW_BYTES, multiply_block},
    {"minimal-polynomial", ERROR_WEIGHT * sizeof(uint16_t), minimal_polynomial},
    {"order-field", FIELD_SIZE * sizeof(uint32_t), order_field},
    {"eliminate", sizeof(struct goppa_code), eliminate},
    {0},
};

int main(int argc, char **argv)
{
    if (mctiny_init() != MCTINY_OK) {
        return 1;
    }
    for (size_t rank = 0; mct_kernel(rank) != NULL; rank++) {
        if (argc == 1) {
            puts(mct_kernel(rank)->name);
        } else if (strcmp(argv[1], mct_kernel(rank)->name) == 0) {
            kernel = mct_kernel(rank);
        }
    }
    if (argc == 1) {
        return 0;
    }
    workspace = malloc(mctiny_keygen_workspace_bytes());
    if (kernel == NULL || workspace == NULL) {
        fprintf(stderr, "%s: no such kernel on this CPU, or no memory\n", argv[1]);
        return 1;
    }
    int status = run_shell(commands);
    free(workspace);
    return status;
}
