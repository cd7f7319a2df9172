add_library(mctiny_state STATIC creation.c export.c identities.c key_files.c layout.c policy.c rotation.c schedule.c)
target_link_libraries(mctiny_state PUBLIC mctiny mctiny_platform)
