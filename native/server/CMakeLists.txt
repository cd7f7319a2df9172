add_library(mctiny_server STATIC counters.c files.c handover.c keys.c loop.c mailbox.c notes.c server.c service.c)
target_link_libraries(mctiny_server PUBLIC mctiny_state)
