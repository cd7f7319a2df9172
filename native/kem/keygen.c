/* SeededKeyGen of the Classic McEliece specification, for mceliece6960119f. */
#include "kem/secret-key.h"

#include "crypto/secrets.h"
#include "kem/pqclean.h"

#include <string.h>

enum { CACHE_LINE_BYTES = 64 };

/* What one attempt draws from its seed, in the order drawn. */
struct randomness {
    uint8_t rejection_secret[ERROR_BYTES];
    uint8_t sort_keys[FIELD_SIZE * sizeof(uint32_t)];
    uint8_t element[ERROR_WEIGHT * sizeof(uint16_t)];
    uint8_t next_seed[SEED_BYTES];
};

struct workspace {
    struct matrix matrix;
    struct goppa_code padded_code;
    struct sort_space sort_space;
    uint32_t sort_keys[FIELD_SIZE];
    /* What the padding's columns hold below the identity has no effect on the key. */
    uint16_t padded_order[MATRIX_PADDING + FIELD_SIZE];
    struct polynomial g;
    struct randomness randomness;
};

size_t mctiny_keygen_workspace_bytes(void)
{
    return sizeof(struct workspace) + CACHE_LINE_BYTES;
}

static struct workspace *align_workspace(void *memory)
{
    return (struct workspace *)((uint8_t *)memory + -(uintptr_t)memory % CACHE_LINE_BYTES);
}

static bool attempt(const struct kernel *kernel, struct workspace *work)
{
    struct polynomial element;
    mct_read_polynomial(&element, work->randomness.element);
    if (!kernel->minimal_polynomial(&work->g, &element)) {
        return false;
    }

    memcpy(work->sort_keys, work->randomness.sort_keys, sizeof work->sort_keys);
    memset(work->padded_order, 0, MATRIX_PADDING * sizeof(uint16_t));
    uint16_t *order = work->padded_order + MATRIX_PADDING;
    if (!kernel->order_field(order, &work->sort_space, work->sort_keys)) {
        return false;
    }

    mct_make_code(kernel, &work->padded_code, &work->g, work->padded_order);
    kernel->fill_matrix(&work->matrix, &work->padded_code);
    return kernel->eliminate(&work->matrix, work->padded_order + FIXED_PIVOTS);
}

static void write_public_key(uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES],
                             const struct matrix *matrix)
{
    for (size_t i = 0; i < KEY_ROWS; i++) {
        uint8_t *row = public_key + i * KEY_ROW_BYTES;
        for (size_t j = 0; j < KEY_ROW_BYTES; j++) {
            row[j] = matrix->bytes[MATRIX_ROWS / 8 + j][MATRIX_PADDING + i];
        }
        row[KEY_ROW_BYTES - 1] &= (1 << KEY_COLUMNS % 8) - 1;
    }
    /* It is the public key. */
    DECLASSIFY(public_key, MCTINY_PUBLIC_KEY_BYTES);
}

/* Leaves the secrets in the workspace. */
__attribute__((noinline)) static void generate(const struct kernel *kernel,
                                               uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES],
                                               struct workspace *work,
                                               const uint8_t seed[SEED_BYTES])
{
    static const uint8_t domain = 64;
    struct randomness *randomness = &work->randomness;
    memcpy(randomness->next_seed, seed, SEED_BYTES);
    do {
        SHAKE((uint8_t *)randomness, sizeof *randomness, {&domain, 1},
              {randomness->next_seed, SEED_BYTES});
    } while (!attempt(kernel, work));
    write_public_key(public_key, &work->matrix);
}

void mct_generate_one_time_key_on(const struct kernel *kernel,
                                  uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES], uint8_t *secret_key,
                                  void *workspace, const uint8_t seed[SEED_BYTES])
{
    struct workspace *work = align_workspace(workspace);
    generate(kernel, public_key, work, seed);

    struct one_time_key *key = (struct one_time_key *)secret_key;
    memcpy(key->rejection_secret, work->randomness.rejection_secret, ERROR_BYTES);
    mct_make_code(kernel, &key->code, &work->g, work->padded_order + MATRIX_PADDING);

    mctiny_wipe(workspace, mctiny_keygen_workspace_bytes());
    mct_wipe_deep_stack();
}

void mct_generate_long_term_key_on(const struct kernel *kernel,
                                   uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES],
                                   uint8_t secret_key[MCTINY_SECRET_KEY_BYTES], void *workspace,
                                   const uint8_t seed[SEED_BYTES])
{
    struct workspace *work = align_workspace(workspace);
    generate(kernel, public_key, work, seed);

    struct long_term_key *key = (struct long_term_key *)secret_key;
    memcpy(key->rejection_secret, work->randomness.rejection_secret, ERROR_BYTES);
    memcpy(key->polynomial, work->g.coefficient, sizeof key->polynomial);
    const int16_t *order = (const int16_t *)work->padded_order + MATRIX_PADDING;
    PQCLEAN_MCELIECE6960119F_CLEAN_controlbitsfrompermutation(key->control_bits, order, FIELD_BITS,
                                                              FIELD_SIZE);

    mctiny_wipe(workspace, mctiny_keygen_workspace_bytes());
    mct_wipe_deep_stack();
}
