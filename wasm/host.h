/* Names for what crosses between the WASM module and its host. */
#ifndef MCT_WASM_HOST_H
#define MCT_WASM_HOST_H

#define EXPORT(name) __attribute__((export_name(#name)))
#define IMPORT(module, name) __attribute__((import_module(#module), import_name(#name)))

#endif
