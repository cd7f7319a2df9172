if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT MCTINY_VALGRIND)
  return()
endif()

# It links the library as shipped. links.c says why each of these calls is intercepted.
add_executable(constant-time exchange.c files.c handover.c links.c streams.c)
target_link_libraries(constant-time PRIVATE mctiny mctiny_server)
foreach(function sodium_runtime_has_avx2 sodium_runtime_has_ssse3
        crypto_xof_shake128_squeeze crypto_scalarmult_curve25519)
  target_link_options(constant-time PRIVATE LINKER:--wrap=${function})
endforeach()
