tcnum_add_tests(ops tcnum::analysis tcnum_test_support)
