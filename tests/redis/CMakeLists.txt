if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_library(shifted-clock MODULE shifted-clock.c)
  set_target_properties(shifted-clock PROPERTIES
    PREFIX "" C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()
