tcnum_add_tests(multiword tcnum::analysis tcnum_test_support)
