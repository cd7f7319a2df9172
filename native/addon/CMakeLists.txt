if(NOT MCTINY_NODE_HEADERS)
  return()
endif()

add_library(mctiny_addon MODULE addon.c)
target_include_directories(mctiny_addon SYSTEM PRIVATE ${MCTINY_NODE_HEADERS}/include)
target_compile_definitions(mctiny_addon PRIVATE NAPI_VERSION=8)
target_link_libraries(mctiny_addon PRIVATE mctiny_binding)
set_target_properties(mctiny_addon PROPERTIES OUTPUT_NAME mctiny PREFIX "" SUFFIX .node
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
if(APPLE)
  target_link_options(mctiny_addon PRIVATE LINKER:-undefined,dynamic_lookup)
endif()
