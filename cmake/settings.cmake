# Compiler and linker settings. Nothing here assumes the build machine's CPU.

if(MSVC)
  message(FATAL_ERROR "MSVC cannot build this: install MinGW-w64, and configure with CC=gcc and -G Ninja")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
if(NOT CMAKE_RUNTIME_OUTPUT_DIRECTORY)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND NOT EMSCRIPTEN)
  set(MCTINY_X86_64 ON)
endif()

add_compile_options(-ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
if(EMSCRIPTEN)
  add_compile_options(-msimd128 -mbulk-memory)
else()
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  enable_language(ASM)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_compile_definitions(_GNU_SOURCE)
  add_compile_options(-fstack-protector-strong $<$<COMPILE_LANGUAGE:ASM>:-Wa,--noexecstack>)
  # Lazy binding would spill vector registers, and the secrets in them, onto the stack.
  add_link_options(LINKER:-z,now LINKER:-z,relro LINKER:-z,noexecstack LINKER:--gc-sections)
elseif(APPLE)
  add_link_options(LINKER:-dead_strip)
endif()

# Our own code links this; third-party code is not held to our warnings.
add_library(mctiny_settings INTERFACE)
target_include_directories(mctiny_settings INTERFACE
  ${PROJECT_SOURCE_DIR}/native ${PROJECT_SOURCE_DIR}/native/include)
target_compile_options(mctiny_settings INTERFACE
  -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes)
target_compile_definitions(mctiny_settings INTERFACE MCTINY_VERSION="${PROJECT_VERSION}")

if(MCTINY_X86_64)
  # GCC would copy and clear packets with `rep`, which is several times slower than the C library.
  target_compile_options(mctiny_settings INTERFACE
    $<$<COMPILE_LANG_AND_ID:C,GNU>:-mstringop-strategy=libcall>)
endif()

if(MCTINY_VALGRIND)
  # Named outright, since a compiler with a sysroot, such as conda's, does not search /usr/include.
  find_path(VALGRIND_HEADERS memcheck.h PATHS /usr/include PATH_SUFFIXES valgrind REQUIRED)
  target_include_directories(mctiny_settings SYSTEM INTERFACE ${VALGRIND_HEADERS})
  target_compile_definitions(mctiny_settings INTERFACE MCTINY_VALGRIND)
endif()
