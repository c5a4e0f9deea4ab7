tcnum_add_tests(ptx_fuse tcnum::ptx tcnum_test_helpers)

# For tools/ptx/fusion, which python/tests/test_ptx_fusion.py runs.
add_executable(ptxas_choices choices/main.cpp)
tcnum_configure_target(ptxas_choices)
target_include_directories(ptxas_choices PRIVATE ${tcnum_SOURCE_DIR}/libtcnum)
target_link_libraries(ptxas_choices PRIVATE tcnum::ptx)
