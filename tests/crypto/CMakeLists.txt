if(EMSCRIPTEN OR WIN32)
  return()
endif()

add_executable(core-boxes boxes.c)
target_link_libraries(core-boxes PRIVATE mctiny)
target_include_directories(core-boxes SYSTEM PRIVATE
  $<TARGET_PROPERTY:sodium,INTERFACE_INCLUDE_DIRECTORIES>)
