set(clean ${PQCLEAN_DIR}/crypto_kem/mceliece6960119f/clean)
set(files benes bm controlbits crypto_int16 crypto_int32 crypto_uint16 decrypt gf root sk_gen synd
    transpose util)
list(TRANSFORM files REPLACE "(.+)" "${clean}/\\1.c")
add_library(pqclean OBJECT ${files})
target_include_directories(pqclean PRIVATE ${PQCLEAN_DIR}/common)

target_sources(mctiny PRIVATE encapsulate.c keygen.c $<TARGET_OBJECTS:pqclean>)
set_source_files_properties(keygen.c TARGET_DIRECTORY mctiny PROPERTIES COMPILE_OPTIONS "-isystem${clean}")
