tcnum_add_tests(c tcnum_test_support)
