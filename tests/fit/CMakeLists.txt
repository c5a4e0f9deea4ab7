tcnum_add_tests(fit tcnum::io tcnum_test_support Threads::Threads)
set_tests_properties(fit PROPERTIES PROCESSORS 2)
