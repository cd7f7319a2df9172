/*
 * Finds Node-API in whichever executable loaded the addon. An ordinary import would name node.exe,
 * and so fail in Electron.
 *
 * A call to an imported function goes through a pointer called __imp_NAME, which the loader fills.
 * Here those pointers are our own. A function missing from the list is an error at link time.
 */
#include <windows.h>

#define NODE_API_FUNCTIONS(X)                                                                      \
    X(napi_call_threadsafe_function)                                                               \
    X(napi_create_array)                                                                           \
    X(napi_create_async_work)                                                                      \
    X(napi_create_promise)                                                                         \
    X(napi_create_reference)                                                                       \
    X(napi_create_string_utf8)                                                                     \
    X(napi_create_threadsafe_function)                                                             \
    X(napi_define_properties)                                                                      \
    X(napi_delete_async_work)                                                                      \
    X(napi_delete_reference)                                                                       \
    X(napi_get_boolean)                                                                            \
    X(napi_get_cb_info)                                                                            \
    X(napi_get_typedarray_info)                                                                    \
    X(napi_get_value_double)                                                                       \
    X(napi_get_value_uint32)                                                                       \
    X(napi_queue_async_work)                                                                       \
    X(napi_release_threadsafe_function)                                                            \
    X(napi_resolve_deferred)                                                                       \
    X(napi_set_element)                                                                            \
    X(napi_throw_error)                                                                            \
    X(napi_throw_type_error)

#define DEFINE_POINTER(name) FARPROC name __asm__("__imp_" #name);
NODE_API_FUNCTIONS(DEFINE_POINTER)

#define DESCRIBE_IMPORT(name) {#name, &(name)},
static const struct {
    const char *name;
    FARPROC *pointer;
} IMPORTS[] = {NODE_API_FUNCTIONS(DESCRIBE_IMPORT)};

BOOL WINAPI DllMain(HINSTANCE addon, DWORD reason, void *reserved);

/* Runs before any other code of the addon. If it fails, the addon does not load. */
BOOL WINAPI DllMain(HINSTANCE addon, DWORD reason, void *reserved)
{
    (void)addon;
    (void)reserved;
    if (reason != DLL_PROCESS_ATTACH) {
        return TRUE;
    }
    HMODULE host = GetModuleHandleW(NULL);
    for (size_t i = 0; i < ARRAYSIZE(IMPORTS); i++) {
        *IMPORTS[i].pointer = GetProcAddress(host, IMPORTS[i].name);
        if (*IMPORTS[i].pointer == NULL) {
            return FALSE;
        }
    }
    return TRUE;
}
