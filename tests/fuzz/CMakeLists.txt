# scripts/fuzz.mjs configures a tree of its own for these, with clang.
option(MCTINY_FUZZ "Build the fuzzers, and the library with sanitizers" OFF)
if(NOT MCTINY_FUZZ)
  return()
endif()

set(sanitizers -O2 -g -fsanitize=address,undefined -fno-sanitize-recover=all)
set(coverage -fsanitize=fuzzer-no-link)

foreach(library mctiny mctiny_server mctiny_state mctiny_platform)
  target_compile_options(${library} PRIVATE ${sanitizers} ${coverage})
endforeach()
# A kernel takes the same path for every input, so coverage would only slow it down.
foreach(kernel plain ssse3 avx2 neon)
  if(TARGET kernel-${kernel})
    target_compile_options(kernel-${kernel} PRIVATE ${sanitizers})
  endif()
endforeach()

add_library(fuzz-support OBJECT bounds.c file-peer.c input.c world.c)
target_link_libraries(fuzz-support PUBLIC mctiny_server)
target_compile_options(fuzz-support PUBLIC ${sanitizers})
target_link_options(fuzz-support PUBLIC -fsanitize=address,undefined,fuzzer
  LINKER:--wrap=mct_seal,--wrap=mct_open,--wrap=mct_shake256,--wrap=mct_keystream
  LINKER:--wrap=mct_secretstream_push,--wrap=mct_secretstream_pull)

foreach(target client download file-server handover key-files reader responder session stream tickets)
  add_executable(fuzz-${target} ${target}.c)
  target_link_libraries(fuzz-${target} PRIVATE fuzz-support)
  target_compile_options(fuzz-${target} PRIVATE ${coverage})
endforeach()
