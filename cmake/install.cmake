# What `cmake --install` gives: the library for C programs, the four programs and their manuals.

include(GNUInstallDirs)

install(TARGETS mctiny mctiny-master mctiny-rotate mctiny-server mctiny-client)
install(FILES native/include/mctiny.h TYPE INCLUDE)
install(FILES LICENSE THIRD-PARTY-NOTICES.md examples/client.c TYPE DOC)
foreach(section 1 3)
  install(DIRECTORY docs/man/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section}
          FILES_MATCHING PATTERN *.${section})
endforeach()

# The systemd unit names paths and ports, so it comes as a file to copy.
install(DIRECTORY server/deploy TYPE DOC)

# Its paths are relative to itself, so that `cmake --install --prefix` holds too.
set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pkgconfig_to_headers ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/mctiny.pc.in mctiny.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/mctiny.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
