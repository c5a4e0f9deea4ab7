tcnum_add_tests(lab tcnum::analysis tcnum_test_support PkgConfig::TCNUM_MPFR)
