/*
 * Stands in for PQClean's header of this name, whose sort is scalar. That one lies beside its user,
 * so the build includes this one first, and this one takes its guard.
 */
#ifndef PQCLEAN_MCELIECE6960119F_CLEAN_int32_sort_h
#define PQCLEAN_MCELIECE6960119F_CLEAN_int32_sort_h

#include <stddef.h>
#include <stdint.h>

/* Upwards, in constant time. `count` is a power of two, and at least 4. */
void mct_sort(int32_t *values, size_t count);

#define int32_sort mct_sort

#endif
