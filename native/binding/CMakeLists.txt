file(GLOB subjects CONFIGURE_DEPENDS *_operations.c)
# Nothing refers to an operation by its symbol, so an archive would leave them all out.
add_library(mctiny_binding OBJECT binding.c ${subjects})
target_link_libraries(mctiny_binding PUBLIC mctiny mctiny_server)

if(NOT MCTINY_NODE_HEADERS)
  return()
endif()

# Node loads a shared library as readily as a bundle, which Zig's linker cannot make for macOS.
add_library(mctiny_addon SHARED addon.c)
target_include_directories(mctiny_addon SYSTEM PRIVATE ${MCTINY_NODE_HEADERS}/include)
target_compile_definitions(mctiny_addon PRIVATE NAPI_VERSION=8 BUILDING_NODE_EXTENSION)
target_link_libraries(mctiny_addon PRIVATE mctiny_binding)
set_target_properties(mctiny_addon PROPERTIES OUTPUT_NAME mctiny PREFIX "" SUFFIX .node
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
if(APPLE)
  # By default the install name would be the path where it was built.
  set_target_properties(mctiny_addon PROPERTIES NO_SONAME ON)
  target_link_options(mctiny_addon PRIVATE
    LINKER:-install_name,mctiny.node LINKER:-undefined,dynamic_lookup)
elseif(WIN32)
  target_sources(mctiny_addon PRIVATE addon_win32.c)
endif()
