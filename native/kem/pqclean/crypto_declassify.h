/*
 * Stands in for PQClean's header of this name, whose mark does nothing. The files that we link
 * declassify one value: the result of the control bits' self-test, which passes for every key.
 */
#ifndef MCT_PQCLEAN_DECLASSIFY_H
#define MCT_PQCLEAN_DECLASSIFY_H

#include "crypto/secrets.h"

#define crypto_declassify DECLASSIFY

#endif
