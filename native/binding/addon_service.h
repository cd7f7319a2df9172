/* The Node-API face of server/service.h. lib/src/server/native-backend.ts is the other side. */
#ifndef MCT_ADDON_SERVICE_H
#define MCT_ADDON_SERVICE_H

#include <node_api.h>

napi_status mct_define_service(napi_env env, napi_value exports);

#endif
