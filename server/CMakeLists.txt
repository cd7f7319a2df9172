add_executable(mctiny-master master.c)
add_executable(mctiny-rotate rotate.c)
add_executable(mctiny-server check.c metrics.c opening.c report.c server.c settings.c store.c)

foreach(program mctiny-master mctiny-rotate mctiny-server)
  target_link_libraries(${program} PRIVATE mctiny_server)
endforeach()
