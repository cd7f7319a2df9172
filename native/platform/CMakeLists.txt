# In WASM, JavaScript supplies files.h and nothing else here is needed.
add_library(mctiny_platform STATIC file_errors.c hex.c)
target_link_libraries(mctiny_platform PUBLIC mctiny_settings)

if(NOT EMSCRIPTEN)
  target_sources(mctiny_platform PRIVATE files_posix.c)
endif()
