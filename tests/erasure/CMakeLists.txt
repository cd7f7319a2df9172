if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

add_executable(erasure-snapshot snapshot.c)
target_link_libraries(erasure-snapshot PRIVATE mctiny_settings)

add_library(erasure-preload MODULE preload.c)
target_link_libraries(erasure-preload PRIVATE mctiny_settings)
target_compile_options(erasure-preload PRIVATE -fno-builtin -U_FORTIFY_SOURCE)
set_target_properties(erasure-preload PROPERTIES PREFIX "" C_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_executable(erasure-stack-depth stack-depth.c)
target_link_libraries(erasure-stack-depth PRIVATE mctiny mctiny_server)
