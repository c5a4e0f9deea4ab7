tcnum_add_tests(ptx_scalar tcnum::ptx tcnum_test_helpers)
