/* native/crypto/boxes.c against libsodium's own crypto_secretbox, at every length. */
#include "../bench/bench.h"
#include "crypto/primitives.h"

#include <sodium.h>
#include <string.h>

enum { ROOM = AUTHENTICATOR_BYTES + MCTINY_MAX_DATAGRAM_BYTES };

static void compare(size_t length)
{
    struct {
        uint8_t key[KEY_BYTES];
        uint8_t nonce[NONCE_BYTES];
        uint8_t message[ROOM];
    } in;
    uint8_t expected[ROOM] = {0};
    uint8_t box[ROOM] = {0};
    uint8_t opened[ROOM] = {0};
    randombytes_buf(&in, sizeof in);
    crypto_secretbox_easy(expected, in.message, length, in.nonce, in.key);

    mct_seal(box, in.message, length, in.nonce, in.key);
    require(memcmp(box, expected, ROOM) == 0, "sealing");
    memcpy(box, in.message, length);
    mct_seal(box, box, length, in.nonce, in.key);
    require(memcmp(box, expected, ROOM) == 0, "sealing in place");

    for (size_t at = 0; at < AUTHENTICATOR_BYTES + length; at += 1 + length / 16) {
        box[at] ^= 1;
        require(!mct_open(opened, box, length, in.nonce, in.key) && sodium_is_zero(opened, ROOM),
                "refusing a changed box");
        box[at] ^= 1;
    }
    require(mct_open(opened, box, length, in.nonce, in.key) &&
                memcmp(opened, in.message, length) == 0 &&
                sodium_is_zero(opened + length, ROOM - length),
            "opening");
}

int main(void)
{
    require(mctiny_init() == MCTINY_OK, "mctiny_init");
    size_t length = 0;
    while (length <= MCTINY_MAX_DATAGRAM_BYTES) {
        compare(length++);
    }
    printf("%zu lengths\n", length);
    return EXIT_SUCCESS;
}
