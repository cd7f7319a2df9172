add_executable(crypto-kernels kernels.c)

if(NOT EMSCRIPTEN)
  target_link_libraries(crypto-kernels PRIVATE mctiny)
  target_include_directories(crypto-kernels SYSTEM PRIVATE
    $<TARGET_PROPERTY:sodium,INTERFACE_INCLUDE_DIRECTORIES>)
  return()
endif()

# A program for Node, with the part of libsodium's portable C that the kernels stand beside.
include(${PROJECT_SOURCE_DIR}/cmake/libsodium.cmake)
list(FILTER sodium_files INCLUDE REGEX
  "salsa|chacha20|onetimeauth|/(crypto_secretbox_easy|verify|randombytes|utils|core)\\.c$")
list(FILTER sodium_files EXCLUDE REGEX "_box|_aead|pwhash|dolbeau|xmm6|sse2|salsa2012|salsa208")
set_property(TARGET sodium PROPERTY SOURCES ${sodium_files})

target_link_libraries(crypto-kernels PRIVATE sodium mctiny)
set_target_properties(crypto-kernels PROPERTIES SUFFIX .cjs)
target_link_options(crypto-kernels PRIVATE -sENVIRONMENT=node -sEXIT_RUNTIME)
