tcnum_add_tests(ptx tcnum::ptx tcnum_test_helpers)
tcnum_add_subdirectories()
