if(EMSCRIPTEN OR WIN32)
  return()
endif()

foreach(name responder load)
  add_executable(bench-${name} ${name}.c)
  target_link_libraries(bench-${name} PRIVATE mctiny_platform)
  target_include_directories(bench-${name} SYSTEM PRIVATE
    $<TARGET_PROPERTY:sodium,INTERFACE_INCLUDE_DIRECTORIES>)
endforeach()

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_executable(bench-wire wire.c)
endif()
