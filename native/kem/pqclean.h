/* The two functions that the library takes from PQClean's mceliece6960119f. */
#ifndef MCT_PQCLEAN_H
#define MCT_PQCLEAN_H

#include <stdint.h>

/* Many control bits give one permutation; these are the specification's. Uses 81 KiB of stack. */
void PQCLEAN_MCELIECE6960119F_CLEAN_controlbitsfrompermutation(uint8_t *control_bits,
                                                               const int16_t *permutation,
                                                               long long log_length,
                                                               long long length);

/* Takes the polynomial followed by the control bits. Returns 0 on success, and otherwise 1. */
int PQCLEAN_MCELIECE6960119F_AVX2_decrypt(uint8_t *error, const uint8_t *secret_key,
                                          const uint8_t *syndrome);

#endif
