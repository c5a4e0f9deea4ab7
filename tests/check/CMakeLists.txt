tcnum_add_tests(check tcnum::io tcnum_test_support PkgConfig::TCNUM_MPFR)
