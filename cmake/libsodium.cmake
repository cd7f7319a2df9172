# The target `sodium`: libsodium's unmodified sources, configured as its own build.zig does.
# Its configure script takes minutes, and needs a POSIX shell for every cross build.

set(sodium_root ${PROJECT_BINARY_DIR}/libsodium-stable)
if(NOT EXISTS ${sodium_root})
  file(ARCHIVE_EXTRACT INPUT ${SODIUM_CRATE_DIR}/LATEST.tar.gz DESTINATION ${PROJECT_BINARY_DIR}
       PATTERNS */src/* */builds/msvc/version.h */LICENSE)
  file(COPY ${sodium_root}/builds/msvc/version.h
       DESTINATION ${sodium_root}/src/libsodium/include/sodium)
endif()

set(sodium_source ${sodium_root}/src/libsodium)
file(GLOB_RECURSE sodium_files ${sodium_source}/*.c)

set(features INLINE_ASM ATOMIC_OPS C11_MEMORY_FENCES GCC_MEMORY_FENCES STDINT_H INTTYPES_H RAISE)
if(CMAKE_SIZEOF_VOID_P EQUAL 8)
  list(APPEND features TI_MODE)
endif()
if(NOT WIN32)
  list(APPEND features PTHREAD NANOSLEEP GETPID SYSCONF MMAP MLOCK MPROTECT SYS_MMAN_H
       POSIX_MEMALIGN WEAK_SYMBOLS SYS_RANDOM_H)
endif()
if(APPLE)
  list(APPEND features ARC4RANDOM ARC4RANDOM_BUF)
endif()
if(MCTINY_X86_64)
  list(APPEND features CPUID XGETBV_ASM MMINTRIN_H EMMINTRIN_H PMMINTRIN_H TMMINTRIN_H SMMINTRIN_H
       AVXINTRIN_H AVX2INTRIN_H AVX512FINTRIN_H)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    list(APPEND features AMD64_ASM AVX_ASM)
    list(APPEND sodium_files ${sodium_source}/crypto_scalarmult/curve25519/sandy2x/sandy2x.S
         ${sodium_source}/crypto_stream/salsa20/xmm6/salsa20_xmm6-asm.S)
  endif()
endif()
list(TRANSFORM features REPLACE "(.+)" "HAVE_\\1=1")

add_library(sodium OBJECT ${sodium_files})
target_include_directories(sodium SYSTEM PUBLIC ${sodium_source}/include)
target_include_directories(sodium PRIVATE ${sodium_source}/include/sodium)
target_compile_definitions(sodium PUBLIC SODIUM_STATIC
  PRIVATE CONFIGURED=1 NATIVE_LITTLE_ENDIAN=1 ASM_HIDE_SYMBOL=.hidden ${features})
target_compile_options(sodium PRIVATE -O2 -w -fno-strict-aliasing -fwrapv -flax-vector-conversions)
