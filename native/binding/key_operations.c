/* Each operation forwards to the function of mctiny.h that it is named for. */
#include "binding/binding.h"

#include "core/handshake/derive.h"
#include "platform/system.h"

#include <string.h>

#define SHAPE_SECRET_KEY SHAPE_OPAQUE("secretKey", mctiny_one_time_secret_key_bytes)
#define SHAPE_CLIENT_KEY_TEXT SHAPE_BYTES("clientKeyText", MCTINY_CLIENT_KEY_TEXT_BYTES)

LIMIT(keyText, MCTINY_MAX_KEY_TEXT_BYTES);
LIMIT(label, MCTINY_MAX_LABEL_BYTES);
LIMIT(exportedKey, MCTINY_MAX_EXPORT_BYTES);

OPERATION(generate_one_time_key, SHAPE_PUBLIC_KEY, SHAPE_SECRET_KEY, SHAPE_WORKSPACE, SHAPE_KEY)
{
    mctiny_generate_one_time_key(BUFFER(0), BUFFER(1), BUFFER(2), BUFFER(3));
}

OPERATION(decapsulate, SHAPE_KEY, SHAPE_CIPHERTEXT, SHAPE_SECRET_KEY)
{
    mctiny_decapsulate(BUFFER(0), BUFFER(1), BUFFER(2));
}

OPERATION(read_server_key, SHAPE_SERVER_KEY, SHAPE_ANY, SHAPE_KEY)
{
    struct mctiny_server_key *key = BUFFER(0);
    enum mctiny_status status = mctiny_read_server_key(key, BUFFER(1), LENGTH(1));
    memcpy(BUFFER(2), key->fingerprint, MCTINY_HASH_BYTES);
    RESULTS(status, offsetof(struct mctiny_server_key, bytes), key->length);
}

OPERATION(read_fingerprint, SHAPE_KEY, SHAPE_ANY)
{
    RESULTS(mctiny_read_fingerprint(BUFFER(0), BUFFER(1), LENGTH(1)));
}

OPERATION(generate_client_key, SHAPE_CLIENT_KEY, SHAPE_KEY, SHAPE_KEY)
{
    struct mctiny_client_key *key = BUFFER(0);
    mctiny_generate_client_key(key, BUFFER(2));
    memcpy(BUFFER(1), key->fingerprint, MCTINY_HASH_BYTES);
}

OPERATION(read_client_key, SHAPE_CLIENT_KEY, SHAPE_KEY, SHAPE_ANY)
{
    struct mctiny_client_key *key = BUFFER(0);
    RESULTS(mctiny_read_client_key(key, BUFFER(2), LENGTH(2)));
    memcpy(BUFFER(1), key->fingerprint, MCTINY_HASH_BYTES);
}

OPERATION(write_client_key, SHAPE_CLIENT_KEY_TEXT, SHAPE_CLIENT_KEY)
{
    mctiny_write_client_key(BUFFER(0), BUFFER(1));
}

OPERATION(describe_peer, SHAPE_KEY, SHAPE_PEER)
{
    const struct mctiny_peer *peer = BUFFER(1);
    memcpy(BUFFER(0), peer->fingerprint, MCTINY_HASH_BYTES);
    RESULTS(peer->mode);
}

OPERATION(export_key, SHAPE_ANY, SHAPE_PEER, SHAPE_ANY)
{
    RESULTS(mctiny_export_key(BUFFER(0), LENGTH(0), BUFFER(1), BUFFER(2), LENGTH(2)));
}

OPERATION(prove, SHAPE_KEY, SHAPE_PEER, SHAPE_ANY)
{
    mctiny_prove(BUFFER(0), BUFFER(1), BUFFER(2), LENGTH(2));
}

OPERATION(verify, SHAPE_ANY, SHAPE_PEER, SHAPE_ANY)
{
    RESULTS(mctiny_verify(BUFFER(0), LENGTH(0), BUFFER(1), BUFFER(2), LENGTH(2)));
}

OPERATION(session_tag, SHAPE_PEER)
{
    RESULTS(mct_session_tag(BUFFER(0)));
}

#ifndef __EMSCRIPTEN__
OPERATION(system_seed, SHAPE_KEY)
{
    RESULTS(mct_random_seed(BUFFER(0)));
}
#endif
