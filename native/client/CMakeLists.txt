if(EMSCRIPTEN)
  return()
endif()

add_executable(mctiny-client exchange.c key_file.c main.c routes.c settings.c)
target_link_libraries(mctiny-client PRIVATE mctiny_platform)
