/* A download at both ends. The file, the tickets' keys and the tokens' keys are secret. */
#include "core/files/file_responder.h"
#include "core/handshake/responder.h"
#include "core/session/session.h"
#include "crypto/secrets.h"
#include "harness.h"

#include <stdlib.h>
#include <string.h>

enum { FILE_BYTES = 2 * FILE_BLOCK_BYTES + SEED_BYTES };

static uint8_t file[RUN_BYTES];
static struct file_record record = {.magic = {'m', 'c', 't', 'f', 1}};
static struct file_reply replies[BLOCKS_PER_RUN];

static void publish(void)
{
    struct sha256 sha256;
    SHAKE(file, FILE_BYTES, {secret_seed(), SEED_BYTES});
    mct_sha256_start(&sha256);
    mct_sha256_add(&sha256, file, FILE_BYTES);
    mct_sha256_finish(record.hash, &sha256);
    SET_NUMBER(record.size, FILE_BYTES);
}

/* Returns how many replies there are. */
static uint32_t serve(struct mctiny_responder *responder, const struct mctiny_identity *identity,
                      const struct mctiny_datagram *query, const char *address)
{
    static struct mctiny_response response;
    struct file_request request;
    const struct file_turn turn = {{address, strlen(address)}, 0, &request};
    DECLASSIFY(query->bytes, query->length);
    const enum mctiny_outcome outcome = mct_respond_with_files(
        &response, responder, identity, 1, (struct span){query->bytes, query->length}, &turn);
    CHECK(outcome == MCTINY_ANSWERED_LOOKUP || outcome == MCTINY_ANSWERED_READ);
    if (response.length > 0) {
        memcpy(replies, response.reply, sizeof *replies);
        return 1;
    }
    leak("a read's key", request.key);
    if (request.is_lookup) {
        leak("a token", request.notice.token.tag);
        mct_seal_notice(replies, &request, NOTICE_RECORD, &record);
        return 1;
    }
    struct file_reply *const places[] = {replies, replies + 1, replies + 2};
    mct_seal_blocks(places, &request, file);
    return mct_count_blocks(request.blocks);
}

void check_download(struct mctiny_session *session, struct mctiny_responder *responder,
                    const struct mctiny_identity *identity, uint64_t now)
{
    struct mctiny_download *download = malloc(mctiny_download_bytes());
    const uint8_t *bytes = NULL;
    uint32_t queries = 0;
    publish();
    mctiny_download_start(download, session, 1, "/file", strlen("/file"));
    while (mctiny_download_take(&bytes, download) == 0) {
        struct mctiny_datagram query;
        now += 100 * MILLISECOND;
        CHECK(mctiny_download_next_query(&query, download, session, now));
        /* The client moves after its look-up, so its first token is refused. */
        const uint32_t count = serve(responder, identity, &query, queries++ ? "there" : "here");
        DECLASSIFY(replies, sizeof replies);
        for (uint32_t i = 0; i < count; i++) {
            struct file_reply damaged = replies[i];
            damaged.box[0] ^= 1;
            CHECK(!mctiny_download_receive(download, session, damaged.box, sizeof damaged, 0, now));
            mctiny_download_receive(download, session, replies[i].box, sizeof *replies, 0, now);
        }
    }
    CHECK(queries == 3 && mct_equal(bytes, file, FILE_BYTES));
    leak("a file that was downloaded", bytes);
    free(download);
}
