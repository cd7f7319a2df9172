# libmctiny is one archive: the core, the KEM and, natively, libsodium.
file(GLOB_RECURSE core_files CONFIGURE_DEPENDS core/*.c)
add_library(mctiny STATIC ${core_files}
  crypto/boxes.c crypto/hex.c crypto/secrets.c crypto/secretstream.c)
target_link_libraries(mctiny PUBLIC mctiny_settings)

if(EMSCRIPTEN)
  target_sources(mctiny PRIVATE crypto/poly1305.c
    ${PROJECT_SOURCE_DIR}/wasm/ciphers.c ${PROJECT_SOURCE_DIR}/wasm/primitives.c)
else()
  find_package(Threads REQUIRED)
  target_sources(mctiny PRIVATE crypto/ciphers.c crypto/primitives.c)
  # It names one of libsodium's implementations, whose header is not among the public ones.
  set_source_files_properties(crypto/ciphers.c PROPERTIES INCLUDE_DIRECTORIES
    "${sodium_source}/crypto_onetimeauth;${sodium_source}/include/sodium")
  target_link_libraries(mctiny PRIVATE sodium PUBLIC Threads::Threads)
endif()

if(MCTINY_X86_64)
  set(avx2_options -mavx2)
  if(WIN32 AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
    # GCC spills 32-byte vectors as if Windows aligned the stack for them (its bug 54412).
    list(APPEND avx2_options -Wa,-muse-unaligned-vector-move)
  endif()
  target_sources(mctiny PRIVATE crypto/chacha20.c crypto/poly1305.c)
  set_source_files_properties(crypto/chacha20.c crypto/poly1305.c
    PROPERTIES COMPILE_OPTIONS "${avx2_options}")
endif()

foreach(part kem platform state server client binding)
  add_subdirectory(${part})
endforeach()
