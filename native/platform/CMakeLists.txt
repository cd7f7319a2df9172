add_library(mctiny_platform STATIC file_errors.c origins.c text.c)
target_link_libraries(mctiny_platform PUBLIC mctiny)

# In WASM, JavaScript supplies files.h, and nothing calls for a socket, a clock or a thread.
if(EMSCRIPTEN)
  target_sources(mctiny_platform PRIVATE ${PROJECT_SOURCE_DIR}/wasm/locks.c)
  return()
endif()

target_sources(mctiny_platform PRIVATE command.c confine.c net.c)
if(WIN32)
  target_sources(mctiny_platform PRIVATE files_win32.c packets_win32.c system_win32.c)
  target_link_libraries(mctiny_platform PUBLIC bcrypt psapi shell32 winmm ws2_32)
else()
  target_sources(mctiny_platform PRIVATE files_posix.c receive_posix.c send_posix.c system_posix.c)
endif()
