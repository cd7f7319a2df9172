if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_library(faults MODULE faults.c)
  set_target_properties(faults PROPERTIES
    PREFIX "" C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  target_link_libraries(faults PRIVATE ${CMAKE_DL_LIBS})
endif()
