target_sources(mctiny PRIVATE decapsulate.c dispatch.c encapsulate.c keygen.c secret-key.c sort.c)

# Compiles kernel.c for one instruction set. Further arguments are compiler options.
function(add_kernel name)
  add_library(kernel-${name} OBJECT kernel/kernel.c)
  target_link_libraries(kernel-${name} PRIVATE mctiny_settings)
  target_compile_definitions(kernel-${name} PRIVATE
    KERNEL_${name} KERNEL_NAME="${name}" KERNEL_SYMBOL=mct_kernel_${name})
  target_compile_options(kernel-${name} PRIVATE ${ARGN})
  target_sources(mctiny PRIVATE $<TARGET_OBJECTS:kernel-${name}>)
endfunction()

# Compiles unmodified files of one PQClean implementation. pqclean/ replaces its common headers.
function(add_pqclean implementation)
  set(name pqclean-${implementation})
  list(TRANSFORM ARGN PREPEND ${PQCLEAN_DIR}/crypto_kem/mceliece6960119f/${implementation}/)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE mctiny_settings)
  target_include_directories(${name} PRIVATE pqclean)
  target_compile_options(${name} PRIVATE -w -fwrapv)
  target_sources(mctiny PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

add_pqclean(clean controlbits.c crypto_int16.c crypto_int32.c)
target_compile_options(pqclean-clean PRIVATE
  "SHELL:-include \"${CMAKE_CURRENT_SOURCE_DIR}/pqclean/int32_sort.h\"")

if(EMSCRIPTEN)
  add_kernel(wasm)
else()
  add_kernel(plain)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  add_kernel(neon)
elseif(MCTINY_X86_64)
  add_kernel(ssse3 -mssse3)
  add_kernel(avx2 ${avx2_options})

  # PQClean's assembly is written for ELF and the System V calling convention.
  if(NOT WIN32 AND NOT APPLE)
    add_pqclean(avx2 benes.c bm.c decrypt.c fft.c fft_tr.c gf.c vec128.c vec256.c consts.S
      transpose_64x128_sp_asm.S transpose_64x256_sp_asm.S transpose_64x64_asm.S update_asm.S
      vec128_mul_asm.S vec256_ama_asm.S vec256_maa_asm.S vec256_mul_asm.S vec_reduce_asm.S)
    target_compile_options(pqclean-avx2 PRIVATE -mavx2 -mpopcnt)
    target_compile_definitions(mctiny PRIVATE MCTINY_PQCLEAN_AVX2)
  endif()
endif()
