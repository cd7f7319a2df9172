/* Cookies: what the server encrypts to itself, so that the client carries it (section 6.3). */
#ifndef MCT_COOKIES_H
#define MCT_COOKIES_H

#include "core/handshake/wire.h"

/* Each kind has its own key, so that no cookie can pass for another. */
enum cookie_kind {
    /* These are also bound to one exchange's S and N. */
    COOKIE_BLOCK,
    COOKIE_MLKEM_ONE_TIME,
    COOKIE_MLKEM_STATIC,
    /* And these to zeros and B, since an upload does not show its exchange. */
    COOKIE_UPLOAD_KEY,
    COOKIE_UPLOAD,
    BOUND_COOKIE_KINDS,

    COOKIE_SESSION = BOUND_COOKIE_KINDS,
    COOKIE_PAPER_TICKET,
    COOKIE_HYBRID_TICKET,
    COOKIE_HYBRID_REQUESTS,
    COOKIE_MCELIECE_REQUESTS,
    COOKIE_CLIENT_TICKET,
    COOKIE_CLIENT_REQUESTS,
    COOKIE_TOKEN,
    COOKIE_KINDS,
};

/* The ring's slots, then the next key, which opens the cookies of a replica one step ahead. */
enum { NEXT_GENERATION = MCTINY_RING_SLOTS, GENERATIONS };

struct cookie_keys {
    struct {
        bool present;
        uint8_t name; /* the last byte of its cookies */
        uint8_t keys[COOKIE_KINDS][KEY_BYTES];
    } generations[GENERATIONS];
    uint8_t latest;
    uint32_t minute; /* of the latest */
};

/* The exchange that a cookie is bound to, with the keys derived for it so far. */
struct cookie_binding {
    uint8_t transport_key[KEY_BYTES];
    uint8_t nonce_base[NONCE_BASE_BYTES];
    bool derived[BOUND_COOKIE_KINDS][GENERATIONS];
    uint8_t keys[BOUND_COOKIE_KINDS][GENERATIONS][KEY_BYTES];
    /* Every block cookie's nonce begins with N. */
    struct box_key block_keys[GENERATIONS];
};

/* False if the ring's latest slot is empty. */
MCTINY_MUST_CHECK bool mct_derive_cookie_keys(struct cookie_keys *keys,
                                              const struct mctiny_ring *ring);

/* Below, `binding` is NULL for the kinds that are not bound. */

/* The key that seals now, and its name. */
const uint8_t *mct_latest_key(uint8_t *name, enum cookie_kind kind, const struct cookie_keys *keys,
                              struct cookie_binding *binding);

/* The next key shares its slot with the oldest, and one time in 32 its name too. */
struct named_keys {
    size_t count;
    const uint8_t *keys[2];
    uint32_t minutes[2];
};

struct named_keys mct_named_keys(uint8_t name, enum cookie_kind kind,
                                 const struct cookie_keys *keys, struct cookie_binding *binding);

/* `length` is that of the contents. */
void mct_seal_cookie(uint8_t *cookie, const void *contents, size_t length,
                     const uint8_t nonce[NONCE_BYTES], enum cookie_kind kind,
                     const struct cookie_keys *keys, struct cookie_binding *binding);

MCTINY_MUST_CHECK bool mct_open_cookie(void *contents, const uint8_t *cookie, size_t length,
                                       const uint8_t nonce[NONCE_BYTES], enum cookie_kind kind,
                                       const struct cookie_keys *keys,
                                       struct cookie_binding *binding);

#endif
