# Sets PQCLEAN_DIR and SODIUM_CRATE_DIR to the sources that native/third-party/Cargo.lock pins.

find_program(CARGO cargo HINTS $ENV{HOME}/.cargo/bin NO_CMAKE_FIND_ROOT_PATH)
if(NOT CARGO)
  message(FATAL_ERROR "cargo is missing: install Rust with rustup, or use environment.yml")
endif()

execute_process(
  COMMAND ${CARGO} metadata --locked --format-version 1
          --manifest-path ${PROJECT_SOURCE_DIR}/native/third-party/Cargo.toml
  OUTPUT_VARIABLE metadata ERROR_VARIABLE errors RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "cargo could not fetch PQClean and libsodium:\n${errors}")
endif()

function(find_crate result name)
  string(REGEX MATCH "\"manifest_path\":\"([^\"]*${name}-[0-9.]+)[/\\]+Cargo.toml\"" _ "${metadata}")
  string(REPLACE "\\\\" "/" directory "${CMAKE_MATCH_1}")
  set(${result} "${directory}" PARENT_SCOPE)
endfunction()

find_crate(pqclean_crate pqcrypto-classicmceliece)
find_crate(SODIUM_CRATE_DIR libsodium-sys-stable)
set(PQCLEAN_DIR ${pqclean_crate}/pqclean)
