add_library(mctiny_server STATIC counters.c handover.c keys.c notes.c)
target_link_libraries(mctiny_server PUBLIC mctiny_state)

# WASM has neither threads nor sockets: lib/src/server has its loop.
if(NOT EMSCRIPTEN)
  target_sources(mctiny_server PRIVATE mailbox.c server.c service.c worker.c)
endif()
