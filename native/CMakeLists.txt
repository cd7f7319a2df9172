# libmctiny is one archive: the core, the KEM and, natively, libsodium.
file(GLOB_RECURSE core_files CONFIGURE_DEPENDS core/*.c)
add_library(mctiny STATIC ${core_files} crypto/hex.c crypto/secrets.c)
target_link_libraries(mctiny PUBLIC mctiny_settings)

if(EMSCRIPTEN)
  target_sources(mctiny PRIVATE ${PROJECT_SOURCE_DIR}/wasm/primitives.c)
else()
  find_package(Threads REQUIRED)
  target_sources(mctiny PRIVATE crypto/boxes.c crypto/primitives.c)
  target_link_libraries(mctiny PRIVATE sodium PUBLIC Threads::Threads)
endif()

foreach(part kem platform state server client binding)
  add_subdirectory(${part})
endforeach()
