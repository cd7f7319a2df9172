/*
 * Gauss-Jordan elimination, a panel of 64 columns at a time. Scalar code works out which sums of
 * rows make the panel's pivot rows. Two products then form those rows, and clear the panel from
 * all the others.
 *
 * The specification looks for a pivot in every remaining row; we look in the next 128. Those fall
 * short of rank 64 about once in 2^64 panels, and only then do we reject an attempt that it keeps.
 * The reduced form is unique, so the key is otherwise the same.
 */
#ifndef MCT_KERNEL_ELIMINATION_H
#define MCT_KERNEL_ELIMINATION_H

#include "kem/kernel/product.h"
#include "kem/masks.h"

enum { PANEL = 64 };

_Static_assert(FIXED_PIVOTS % PANEL == 0 && (int)FREE_COLUMNS == PANEL,
               "the free columns are a panel");
_Static_assert(MATRIX_ROWS % (MAX_TILE * VECTOR_BYTES) == 0, "rows fill whole tiles");

/* The panel that starts at column `first`, in one row. */
static inline uint64_t read_panel(const struct matrix *matrix, size_t first, size_t row)
{
    uint64_t bits = 0;
    for (size_t j = 0; j < PANEL / 8; j++) {
        bits |= (uint64_t)matrix->bytes[first / 8 + j][row] << 8 * j;
    }
    return bits;
}

static inline void write_panel(struct matrix *matrix, size_t first, size_t row, uint64_t bits)
{
    for (size_t j = 0; j < PANEL / 8; j++) {
        matrix->bytes[first / 8 + j][row] = (uint8_t)(bits >> 8 * j);
    }
}

/* A sum of candidate rows: its bits in the panel, and which candidates went into it. */
struct row_sum {
    uint64_t panel;
    uint64_t recipe[PIVOT_CANDIDATES / 64];
};

static inline void add_row_if(uint64_t mask, struct row_sum *sum, const struct row_sum *row)
{
    sum->panel ^= row->panel & mask;
    for (size_t i = 0; i < PIVOT_CANDIDATES / 64; i++) {
        sum->recipe[i] ^= row->recipe[i] & mask;
    }
}

/*
 * Finds the sums of candidates that have the identity in `count` columns from `first` on, as a left
 * factor for add_product(). Returns a mask that says whether they exist.
 */
static uint64_t find_pivots(uint8_t recipes[PIVOT_CANDIDATES / 4 * PANEL],
                            const struct matrix *matrix, size_t first, size_t count)
{
    struct row_sum rows[PIVOT_CANDIDATES] = {0};
    for (size_t i = 0; i < PIVOT_CANDIDATES; i++) {
        rows[i].panel = read_panel(matrix, first, first + i);
        rows[i].recipe[i / 64] = (uint64_t)1 << i % 64;
    }

    uint64_t found = UINT64_MAX;
    for (size_t column = 0; column < count; column++) {
        struct row_sum pivot = rows[column];
        for (size_t i = column + 1; i < PIVOT_CANDIDATES; i++) {
            add_row_if(~mask_of_bit(pivot.panel >> column), &pivot, &rows[i]);
        }
        found &= mask_of_bit(pivot.panel >> column);
        for (size_t i = 0; i < PIVOT_CANDIDATES; i++) {
            add_row_if(mask_of_bit(rows[i].panel >> column), &rows[i], &pivot);
        }
        rows[column] = pivot;
    }

    for (size_t k = 0; k < PIVOT_CANDIDATES / 4; k++) {
        uint8_t bytes[PANEL] = {0};
        for (size_t i = 0; i < count; i++) {
            bytes[i] = (uint8_t)(rows[i].recipe[k / 16] >> k % 16 * 4);
        }
        for (size_t i = 0; i < PANEL; i += VECTOR_BYTES) {
            store_nibbles(recipes + k * PANEL + i, load(bytes + i));
        }
    }
    return found;
}

/* Eliminates `count` columns from `first` on. Only the columns to their right are updated. */
static uint64_t eliminate_panel(struct matrix *matrix, size_t first, size_t count)
{
    _Alignas(vector) uint8_t recipes[PIVOT_CANDIDATES / 4 * PANEL];
    uint64_t found = find_pivots(recipes, matrix, first, count);

    /* A row's bits in the panel say which pivot rows it needs added. */
    _Alignas(vector) uint8_t needs[PANEL / 4 * MATRIX_ROWS];
    for (size_t k = 0; k < PANEL / 4; k++) {
        for (size_t row = 0; row < MATRIX_ROWS; row += VECTOR_BYTES) {
            vector bytes = load(matrix->bytes[first / 8 + k / 2] + row);
            store_nibbles(needs + k * MATRIX_ROWS + row, bytes >> k % 2 * 4);
        }
    }

    for (size_t j = (first + count) / 8; j < MATRIX_ROW_BYTES; j++) {
        uint8_t *column = matrix->bytes[j];
        uint8_t pivots[PANEL] = {0};
        add_product(pivots, recipes, column + first, PANEL, PIVOT_CANDIDATES, PANEL / VECTOR_BYTES);
        add_product(column, needs, pivots, MATRIX_ROWS, PANEL, MAX_TILE);
        memcpy(column + first, pivots, count);
    }
    return found;
}

/* Sets places[i] to the single bit that marks the ith pivot of the last rows, or to 0 if none. */
static void locate_free_pivots(uint64_t places[FREE_PIVOTS], const struct matrix *matrix)
{
    uint64_t rows[FREE_PIVOTS];
    for (size_t i = 0; i < FREE_PIVOTS; i++) {
        rows[i] = read_panel(matrix, FIXED_PIVOTS, FIXED_PIVOTS + i);
    }
    for (size_t i = 0; i < FREE_PIVOTS; i++) {
        uint64_t occupied = 0;
        for (size_t below = i; below < FREE_PIVOTS; below++) {
            occupied |= rows[below];
        }
        places[i] = occupied & -occupied;
        for (size_t below = i + 1; below < FREE_PIVOTS; below++) {
            rows[i] ^= rows[below] & mask_if_zero(rows[i] & places[i]);
        }
        for (size_t below = i + 1; below < FREE_PIVOTS; below++) {
            rows[below] ^= rows[i] & mask_if_nonzero(rows[below] & places[i]);
        }
    }
}

/* Swaps free column i with that of the ith pivot, for each i in turn. */
static void move_free_pivots(struct matrix *matrix, uint16_t labels[FREE_COLUMNS])
{
    uint64_t places[FREE_PIVOTS];
    locate_free_pivots(places, matrix);

    for (size_t i = 0; i < FREE_PIVOTS; i++) {
        for (size_t other = i + 1; other < FREE_COLUMNS; other++) {
            swap_if(mask_of_bit(places[i] >> other), &labels[i], &labels[other]);
        }
    }
    for (size_t row = 0; row < MATRIX_ROWS; row++) {
        uint64_t bits = read_panel(matrix, FIXED_PIVOTS, row);
        for (size_t i = 0; i < FREE_PIVOTS; i++) {
            uint64_t differ = mask_of_bit(bits >> i) ^ mask_if_nonzero(bits & places[i]);
            bits ^= differ & (places[i] ^ (uint64_t)1 << i);
        }
        write_panel(matrix, FIXED_PIVOTS, row, bits);
    }
}

static bool eliminate(struct matrix *matrix, uint16_t labels[FREE_COLUMNS])
{
    uint64_t full_rank = UINT64_MAX;
    for (size_t first = 0; first < FIXED_PIVOTS; first += PANEL) {
        full_rank &= eliminate_panel(matrix, first, PANEL);
    }
    /* If the last rows lack a pivot, no swap gives them one, and their panel fails. */
    move_free_pivots(matrix, labels);
    full_rank &= eliminate_panel(matrix, FIXED_PIVOTS, FREE_PIVOTS);

    /* A rejected attempt is thrown away, and every key that is kept passes. */
    DECLASSIFY(&full_rank, sizeof full_rank);
    return full_rank != 0;
}

#endif
