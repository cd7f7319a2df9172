if(EMSCRIPTEN)
  return()
endif()

add_executable(mctiny-client download.c driver.c key_file.c main.c report.c routes.c settings.c)
target_link_libraries(mctiny-client PRIVATE mctiny_state)
