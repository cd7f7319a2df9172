/*
 *   serviceStart(wake, directory, host, port, isSupplied, runsOnce, requireHybrid, sharesPort,
 *                hasChannels) -> handle
 *   serviceMethod(handle, first?, second?) -> number, for each of METHODS, on Uint8Arrays
 *
 * The service's memory is C's, since its threads must never outlive it.
 */
#include "binding/addon_service.h"

#include <stdlib.h>
#include <string.h>

#include "crypto/secrets.h"
#include "server/service.h"

static const char BAD_ARGUMENTS[] = "mctiny: the service was called with arguments that do not fit";

/* The collector and the end of `wake` each let go of it, in either order. */
struct handle {
    struct mct_service *service; /* NULL once closed */
    napi_threadsafe_function wake;
    atomic_bool woken; /* and JavaScript has yet to look */
    int holders;
};

struct buffer {
    void *bytes;
    size_t length;
};

static void wake(void *context)
{
    struct handle *handle = context;
    if (!atomic_exchange(&handle->woken, true)) {
        napi_call_threadsafe_function(handle->wake, NULL, napi_tsfn_nonblocking);
    }
}

static void close_service(struct handle *handle)
{
    if (handle->service) {
        mct_close_service(handle->service);
        handle->service = NULL;
    }
}

static void let_go(napi_env env, void *data, void *hint)
{
    (void)env;
    (void)hint;
    struct handle *handle = data;
    if (--handle->holders == 0) {
        free(handle);
    }
}

/* Also when the thread of JavaScript ends with the service still running. */
static void end_wake(napi_env env, void *data, void *hint)
{
    close_service(data);
    let_go(env, data, hint);
}

/* ---- Methods. A negative result means that the arguments do not fit. ---- */

typedef double method(struct handle *handle, const struct buffer *buffers);

/* Call it first on being woken, so that whatever comes later wakes JavaScript again. */
static double phase(struct handle *handle, const struct buffer *buffers)
{
    (void)buffers;
    handle->woken = false;
    return handle->service->phase;
}

/* Writes the host, and returns the port. */
static double address(struct handle *handle, const struct buffer *buffers)
{
    const struct mct_address_text text = mct_describe_address(&handle->service->address);
    if (buffers[0].length < sizeof text.host) {
        return -1;
    }
    memcpy(buffers[0].bytes, text.host, sizeof text.host);
    return text.port;
}

static double collect(const struct buffer *room, struct mct_mailbox *mailbox)
{
    const size_t count = mct_collect(room->bytes, room->length, mailbox);
    mct_wipe_registers();
    return (double)count;
}

static double notes(struct handle *handle, const struct buffer *buffers)
{
    return collect(buffers, &handle->service->notes);
}

static double requests(struct handle *handle, const struct buffer *buffers)
{
    return collect(buffers, &handle->service->requests);
}

static double replies(struct handle *handle, const struct buffer *buffers)
{
    return collect(buffers, &handle->service->replies);
}

/* Takes packets for the socket or from channels, and returns how many of them were lost. */
static double deliver(struct handle *handle, const struct buffer *buffers)
{
    struct mct_service *service = handle->service;
    struct mct_packet *packets = buffers[0].bytes;
    const size_t count = buffers[0].length / sizeof *packets;
    size_t lost = 0;
    if (count > MCT_BATCH_PACKETS) {
        return -1;
    }
    for (size_t i = 0; i < count; i++) {
        if (packets[i].length > sizeof packets[i].bytes) {
            return -1;
        }
        if (packets[i].origin.channel != 0) {
            lost += !mct_post(&service->queries, &packets[i]);
            packets[i].length = 0;
        }
    }
    return (double)(lost + mct_return_packets(service->socket, packets, count, &service->offload));
}

static double identities(struct handle *handle, const struct buffer *buffers)
{
    const size_t count = buffers[0].length / sizeof(struct mctiny_identity);
    return mct_give_identities(&handle->service->server, buffers[0].bytes, count) ? 0 : -1;
}

/* The second buffer holds a double: the time on the schedule's clock. */
static double schedule(struct handle *handle, const struct buffer *buffers)
{
    double now_ms = 0;
    if (buffers[0].length != sizeof(struct mct_schedule) || buffers[1].length != sizeof now_ms) {
        return -1;
    }
    memcpy(&now_ms, buffers[1].bytes, sizeof now_ms);
    return mct_give_schedule(&handle->service->server, buffers[0].bytes, (int64_t)now_ms) ? 0 : -1;
}

static double view(struct handle *handle, const struct buffer *buffers)
{
    if (buffers[0].length != sizeof(struct mct_key_view)) {
        return -1;
    }
    mct_copy_view(buffers[0].bytes, &handle->service->server);
    return 0;
}

/* Doubles: the keys' status, and then the counters. */
static double figures(struct handle *handle, const struct buffer *buffers)
{
    struct mct_server *server = &handle->service->server;
    const struct mct_key_status keys = mct_server_status(server);
    struct {
        double keys[5];
        double counters[MCT_COUNTERS];
    } all = {.keys = {keys.identities, keys.age_ms, keys.minute, keys.mode, keys.healthy}};
    for (unsigned counter = 0; counter < MCT_COUNTERS; counter++) {
        all.counters[counter] = (double)mct_server_count(server, counter);
    }
    if (buffers[0].length != sizeof all) {
        return -1;
    }
    memcpy(buffers[0].bytes, &all, sizeof all);
    return 0;
}

static double stop(struct handle *handle, const struct buffer *buffers)
{
    (void)buffers;
    handle->service->server.stopping = true;
    return 0;
}

static double release(struct handle *handle, const struct buffer *buffers)
{
    (void)buffers;
    close_service(handle);
    napi_release_threadsafe_function(handle->wake, napi_tsfn_abort);
    return 0;
}

static const struct named_method {
    const char *name;
    method *run;
} METHODS[] = {
    {"servicePhase", phase},           {"serviceAddress", address},   {"serviceNotes", notes},
    {"serviceRequests", requests},     {"serviceReplies", replies},   {"serviceDeliver", deliver},
    {"serviceIdentities", identities}, {"serviceSchedule", schedule}, {"serviceView", view},
    {"serviceFigures", figures},       {"serviceStop", stop},         {"serviceRelease", release},
};

static napi_value call_method(napi_env env, napi_callback_info info)
{
    enum { BUFFERS = 2 };
    napi_value values[1 + BUFFERS];
    size_t count = 1 + BUFFERS;
    const struct named_method *called = NULL;
    struct handle *handle = NULL;
    struct buffer buffers[BUFFERS] = {0};
    bool fits = napi_get_cb_info(env, info, &count, values, NULL, (void **)&called) == napi_ok &&
                count <= 1 + BUFFERS &&
                napi_get_value_external(env, values[0], (void **)&handle) == napi_ok &&
                handle->service != NULL;
    for (size_t i = 1; fits && i < count; i++) {
        napi_typedarray_type type;
        fits = napi_get_typedarray_info(env, values[i], &type, &buffers[i - 1].length,
                                        &buffers[i - 1].bytes, NULL, NULL) == napi_ok &&
               type == napi_uint8_array;
    }
    const double number = fits ? called->run(handle, buffers) : -1;
    napi_value result = NULL;
    if (number < 0 || napi_create_double(env, number, &result) != napi_ok) {
        napi_throw_type_error(env, NULL, BAD_ARGUMENTS);
    }
    return result;
}

/* ---- Starting ---- */

enum {
    WAKE,
    DIRECTORY,
    HOST,
    PORT,
    SUPPLIED,
    RUNS_ONCE,
    REQUIRE_HYBRID,
    SHARES_PORT,
    HAS_CHANNELS
};
enum { START_ARGUMENTS = HAS_CHANNELS + 1 };

static bool read_settings(struct mct_service_settings *settings, napi_env env,
                          const napi_value values[START_ARGUMENTS])
{
    uint32_t numbers[START_ARGUMENTS];
    for (size_t i = PORT; i < START_ARGUMENTS; i++) {
        if (napi_get_value_uint32(env, values[i], &numbers[i]) != napi_ok) {
            return false;
        }
    }
    *settings = (struct mct_service_settings){
        .port = (uint16_t)numbers[PORT],
        .shares_port = numbers[SHARES_PORT],
        .has_channels = numbers[HAS_CHANNELS],
        .keys = {.is_supplied = numbers[SUPPLIED],
                 .runs_once = numbers[RUNS_ONCE],
                 .require_hybrid = numbers[REQUIRE_HYBRID]},
        .wake = wake,
    };
    return napi_get_value_string_utf8(env, values[DIRECTORY], settings->directory,
                                      sizeof settings->directory, NULL) == napi_ok &&
           napi_get_value_string_utf8(env, values[HOST], settings->host, sizeof settings->host,
                                      NULL) == napi_ok;
}

static napi_value start(napi_env env, napi_callback_info info)
{
    napi_value values[START_ARGUMENTS];
    size_t count = START_ARGUMENTS;
    struct mct_service_settings settings;
    napi_value name;
    napi_value result;
    struct handle *handle = calloc(1, sizeof *handle);
    if (!handle || napi_get_cb_info(env, info, &count, values, NULL, NULL) != napi_ok ||
        !read_settings(&settings, env, values) ||
        napi_create_string_utf8(env, "mctiny", NAPI_AUTO_LENGTH, &name) != napi_ok ||
        napi_create_external(env, handle, let_go, NULL, &result) != napi_ok) {
        free(handle);
        napi_throw_type_error(env, NULL, BAD_ARGUMENTS);
        return NULL;
    }
    handle->holders = 1;
    settings.context = handle;
    if (napi_create_threadsafe_function(env, values[WAKE], NULL, name, 0, 1, handle, end_wake, NULL,
                                        NULL, &handle->wake) == napi_ok) {
        handle->holders++;
        handle->service = mct_start_service(&settings);
        if (handle->service) {
            return result;
        }
        napi_release_threadsafe_function(handle->wake, napi_tsfn_abort);
    }
    napi_throw_error(env, NULL, NO_THREAD);
    return NULL;
}

static napi_status define(napi_env env, napi_value exports, napi_property_descriptor property)
{
    return napi_define_properties(env, exports, 1, &property);
}

napi_status mct_define_service(napi_env env, napi_value exports)
{
    static const struct {
        const char *name;
        size_t value;
    } sizes[] = {
        {"originBytes", sizeof(struct mct_origin)},
        {"packetBytes", sizeof(struct mct_packet)},
        {"waitingRequestBytes", sizeof(struct mct_waiting_request)},
        {"noteBytes", sizeof(struct mct_note)},
        {"batchPackets", MCT_BATCH_PACKETS},
    };
    napi_status status =
        define(env, exports, (napi_property_descriptor){"serviceStart", .method = start});
    for (size_t i = 0; status == napi_ok && i < sizeof METHODS / sizeof METHODS[0]; i++) {
        status = define(env, exports,
                        (napi_property_descriptor){METHODS[i].name, .method = call_method,
                                                   .data = (void *)&METHODS[i]});
    }
    for (size_t i = 0; status == napi_ok && i < sizeof sizes / sizeof sizes[0]; i++) {
        napi_value value = NULL;
        napi_create_double(env, (double)sizes[i].value, &value);
        status = define(env, exports, (napi_property_descriptor){sizes[i].name, .value = value});
    }
    return status;
}
