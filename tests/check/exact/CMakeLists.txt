find_package(Boost 1.71 CONFIG REQUIRED)
tcnum_add_tests(exact tcnum::analysis tcnum_test_helpers Boost::headers PkgConfig::TCNUM_MPFR)
