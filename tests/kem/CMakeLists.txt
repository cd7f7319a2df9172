# Under Emscripten, a program becomes NAME.cjs for Node.
function(add_kem_program name stack_size)
  add_executable(${name} shell.c ${ARGN})
  if(EMSCRIPTEN)
    set_target_properties(${name} PROPERTIES SUFFIX .cjs
      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/node.js)
    target_link_options(${name} PRIVATE --js-library=${CMAKE_CURRENT_SOURCE_DIR}/node.js
      -sENVIRONMENT=node -sNODERAWFS -sEXIT_RUNTIME -sINITIAL_MEMORY=32MB -sSTACK_SIZE=${stack_size})
  endif()
endfunction()

# Builds all of one PQClean implementation. Further arguments are compiler options.
function(add_oracle implementation)
  set(name kem-oracle-${implementation})
  set(source ${PQCLEAN_DIR}/crypto_kem/mceliece6960119f/${implementation})
  file(GLOB files ${source}/*.c ${source}/*.S)
  list(FILTER files EXCLUDE REGEX aes256ctr)
  add_kem_program(${name} 4MB oracle.c ${files} ${PQCLEAN_DIR}/common/fips202.c)
  target_include_directories(${name} SYSTEM PRIVATE ${source} ${PQCLEAN_DIR}/common)
  target_compile_options(${name} PRIVATE -fwrapv ${ARGN})
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
endfunction()

add_kem_program(kem-driver 256KB driver.c)
if(EMSCRIPTEN)
  # The library's objects without its binding to libsodium.js, which node.js replaces.
  target_sources(kem-driver PRIVATE ${PROJECT_SOURCE_DIR}/native/crypto/secrets.c)
  target_link_libraries(kem-driver PRIVATE mctiny_settings)
  get_target_property(sources mctiny SOURCES)
  list(FILTER sources INCLUDE REGEX "/native/kem/|TARGET_OBJECTS:(kernel|pqclean)")
  target_sources(kem-driver PRIVATE ${sources})
else()
  target_link_libraries(kem-driver PRIVATE mctiny)
endif()

# A cross-built driver is tested against the build machine's oracle.
if(EMSCRIPTEN OR NOT (CMAKE_CROSSCOMPILING OR WIN32))
  add_oracle(clean)
  if(TARGET pqclean-avx2)
    add_oracle(avx2 -mavx2 -mpopcnt)
  endif()
endif()

if(NOT EMSCRIPTEN AND NOT WIN32)
  add_executable(kem-secrecy secrecy.c)
  target_link_libraries(kem-secrecy PRIVATE mctiny)
endif()
