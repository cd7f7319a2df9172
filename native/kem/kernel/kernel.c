/* Compiled once for each instruction set. CMakeLists.txt defines the KERNEL_ macros. */
#include "kem/kernel/elimination.h"
#include "kem/kernel/error.h"
#include "kem/kernel/goppa.h"
#include "kem/kernel/polynomial.h"
#include "kem/kernel/sort.h"

const struct kernel KERNEL_SYMBOL = {
    .name = KERNEL_NAME,
    .minimal_polynomial = minimal_polynomial,
    .order_field = order_field,
    .scale_code = scale_code,
    .fill_matrix = fill_matrix,
    .eliminate = eliminate,
    .settle_draws = settle_draws,
    .error_bytes = error_bytes,
    .multiply_band = multiply_band,
    .decode = decode,
};
