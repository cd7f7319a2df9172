/*
 * The Node-API face of binding/binding.h:
 *
 *   call(operation, results, ...arguments)
 *   callOffThread(operation, results, ...arguments) -> Promise
 *   runService(handle, wake)
 *
 * `results` is a Float64Array, and each argument a Uint8Array or a number. Their memory is
 * JavaScript's own, which Electron requires.
 */
#include "binding/binding.h"
#include "server/service.h"

#include <node_api.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_VALUES = 2 + CALL_BUFFERS + CALL_NUMBERS };

static const char BAD_ARGUMENTS[] = "mctiny: the addon was called with arguments that do not fit";

struct invocation {
    uint32_t operation;
    struct call call;
    double *results;
    napi_value values[MAX_VALUES];
    size_t count;
};

static bool read_array(void **bytes, size_t *length, napi_env env, napi_value value,
                       napi_typedarray_type expected)
{
    static uint8_t empty;
    napi_typedarray_type type;
    if (napi_get_typedarray_info(env, value, &type, length, bytes, NULL, NULL) != napi_ok) {
        return false;
    }
    if (*length == 0) {
        *bytes = &empty;
    }
    return type == expected;
}

static bool read_arguments(struct invocation *invocation, napi_env env, napi_callback_info info)
{
    struct call *call = &invocation->call;
    napi_value *values = invocation->values;
    size_t results_length = 0;
    invocation->count = MAX_VALUES;
    if (napi_get_cb_info(env, info, &invocation->count, values, NULL, NULL) != napi_ok ||
        invocation->count > MAX_VALUES ||
        napi_get_value_uint32(env, values[0], &invocation->operation) != napi_ok ||
        !read_array((void **)&invocation->results, &results_length, env, values[1],
                    napi_float64_array) ||
        results_length < CALL_RESULTS) {
        return false;
    }
    size_t buffers = 0;
    size_t numbers = 0;
    for (size_t i = 2; i < invocation->count; i++) {
        if (numbers < CALL_NUMBERS &&
            napi_get_value_double(env, values[i], &call->numbers[numbers]) == napi_ok) {
            numbers++;
        } else if (buffers < CALL_BUFFERS && read_array(&BUFFER(buffers), &LENGTH(buffers), env,
                                                        values[i], napi_uint8_array)) {
            buffers++;
        } else {
            return false;
        }
    }
    return true;
}

static bool run(struct invocation *invocation)
{
    bool ran = mct_invoke(invocation->operation, &invocation->call);
    memcpy(invocation->results, invocation->call.results, sizeof invocation->call.results);
    return ran;
}

static napi_value call_here(napi_env env, napi_callback_info info)
{
    struct invocation invocation = {0};
    if (!read_arguments(&invocation, env, info) || !run(&invocation)) {
        napi_throw_type_error(env, NULL, BAD_ARGUMENTS);
    }
    return NULL;
}

struct job {
    struct invocation invocation;
    napi_ref arguments; /* keeps the buffers alive meanwhile */
    napi_async_work work;
    napi_deferred deferred;
    bool ran;
};

static void run_job(napi_env env, void *data)
{
    (void)env;
    struct job *job = data;
    job->ran = run(&job->invocation);
}

static void free_job(napi_env env, struct job *job)
{
    if (job->arguments != NULL) {
        napi_delete_reference(env, job->arguments);
    }
    if (job->work != NULL) {
        napi_delete_async_work(env, job->work);
    }
    free(job);
}

static void settle_job(napi_env env, napi_status status, void *data)
{
    struct job *job = data;
    napi_value ran;
    if (napi_get_boolean(env, status == napi_ok && job->ran, &ran) == napi_ok) {
        napi_resolve_deferred(env, job->deferred, ran);
    }
    free_job(env, job);
}

static bool hold_arguments(struct job *job, napi_env env)
{
    napi_value list;
    bool held = napi_create_array(env, &list) == napi_ok;
    for (uint32_t i = 0; held && i < job->invocation.count; i++) {
        held = napi_set_element(env, list, i, job->invocation.values[i]) == napi_ok;
    }
    return held && napi_create_reference(env, list, 1, &job->arguments) == napi_ok;
}

/* The promise resolves to whether the operation ran. */
static napi_value call_off_thread(napi_env env, napi_callback_info info)
{
    struct job *job = calloc(1, sizeof *job);
    if (job == NULL) {
        napi_throw_error(env, NULL, "mctiny: out of memory");
        return NULL;
    }
    napi_value name;
    napi_value promise;
    if (read_arguments(&job->invocation, env, info) && hold_arguments(job, env) &&
        napi_create_string_utf8(env, "mctiny", NAPI_AUTO_LENGTH, &name) == napi_ok &&
        napi_create_async_work(env, NULL, name, run_job, settle_job, job, &job->work) == napi_ok &&
        napi_create_promise(env, &job->deferred, &promise) == napi_ok &&
        napi_queue_async_work(env, job->work) == napi_ok) {
        return promise;
    }
    free_job(env, job);
    napi_throw_type_error(env, NULL, BAD_ARGUMENTS);
    return NULL;
}

/* ---- A service's threads, which wake JavaScript ---- */

struct waker {
    napi_threadsafe_function function;
    struct mct_service *service; /* NULL once it is closed */
};

static void wake(void *context)
{
    const struct waker *waker = context;
    napi_call_threadsafe_function(waker->function, NULL, napi_tsfn_nonblocking);
}

static void let_go(void *context)
{
    struct waker *waker = context;
    if (waker->service) {
        waker->service = NULL;
        napi_release_threadsafe_function(waker->function, napi_tsfn_abort);
    }
}

/* Also when the thread of JavaScript ends with the service still running. */
static void free_waker(napi_env env, void *data, void *hint)
{
    (void)env;
    (void)hint;
    struct waker *waker = data;
    struct mct_service *service = waker->service;
    waker->service = NULL;
    mct_close_service(service);
    free(waker);
}

static napi_value run_service(napi_env env, napi_callback_info info)
{
    napi_value values[2];
    size_t count = 2;
    napi_value name;
    struct service_handle *handle = NULL;
    size_t length = 0;
    struct waker *waker = calloc(1, sizeof *waker);
    if (!waker || napi_get_cb_info(env, info, &count, values, NULL, NULL) != napi_ok ||
        !read_array((void **)&handle, &length, env, values[0], napi_uint8_array) ||
        length != sizeof *handle || !handle->service ||
        napi_create_string_utf8(env, "mctiny", NAPI_AUTO_LENGTH, &name) != napi_ok ||
        napi_create_threadsafe_function(env, values[1], NULL, name, 0, 1, waker, free_waker, NULL,
                                        NULL, &waker->function) != napi_ok) {
        free(waker);
        napi_throw_type_error(env, NULL, BAD_ARGUMENTS);
        return NULL;
    }
    waker->service = handle->service;
    if (!mct_run_service(handle->service, (struct mct_waker){wake, let_go, waker})) {
        let_go(waker);
        napi_throw_error(env, NULL, NO_THREAD);
    }
    return NULL;
}

NAPI_MODULE_INIT()
{
    const napi_property_descriptor functions[] = {
        {.utf8name = "call", .method = call_here},
        {.utf8name = "callOffThread", .method = call_off_thread},
        {.utf8name = "runService", .method = run_service},
    };
    if (mctiny_init() != MCTINY_OK ||
        napi_define_properties(env, exports, 3, functions) != napi_ok) {
        napi_throw_error(env, NULL, mctiny_status_text(MCTINY_INIT_FAILED));
        return NULL;
    }
    return exports;
}
