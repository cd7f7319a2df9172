#include "store.h"

#include "platform/command.h"
#include "platform/confine.h"
#include "state/layout.h"

static struct {
    mct_socket socket;
    bool may_offload;
} outlet;

static size_t send_replies(void *unused, struct mct_packet *packets, size_t count, bool *offload)
{
    (void)unused;
    *offload &= outlet.may_offload;
    return mct_return_packets(outlet.socket, packets, count, offload);
}

static bool confine(const struct settings *settings)
{
    /* Each of the directory's parts may be a link to another file system. */
    const char *const parts[] = {PUBLIC_KEYS, SECRETS, SECRET_KEYS, COOKIE_KEYS};
    enum { PARTS = sizeof parts / sizeof parts[0] };
    char paths[PARTS][MCT_PATH_BYTES];
    struct mct_allowance allowances[PARTS + 3] = {
        [PARTS] = {settings->directory, true},
        {settings->store, false},
        {"/proc/self", false}, /* for its resident size */
    };
    for (size_t i = 0; i < PARTS; i++) {
        mct_append(&TEXT_IN(paths[i]), "%s/%s", settings->directory, parts[i]);
        allowances[i] = (struct mct_allowance){paths[i], true};
    }
    return mct_confine(allowances, sizeof allowances / sizeof allowances[0]);
}

bool mct_serve_store(struct mct_server *server, const struct settings *settings, mct_socket socket)
{
    outlet.socket = socket;
    outlet.may_offload = !settings->no_offload;
    const bool is_confined = confine(settings);
    if (!is_confined) {
        mct_note("this system offers no Landlock, so the server is not confined to its folders");
    }
    server->files = mct_open_files(&(const struct mct_file_settings){
        .store = settings->store,
        .max_rate = settings->max_file_rate,
        .readers = settings->workers,
        .confines_readers = is_confined,
        .notes = server->keys.settings.notes,
        .send = send_replies,
    });
    return server->files && mct_start_readers(server->files);
}
