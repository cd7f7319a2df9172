add_library(mctiny_binding STATIC binding.c client_operations.c server_operations.c)
target_link_libraries(mctiny_binding PUBLIC mctiny mctiny_store)
