find_package(GTest)
if(TARGET tcnum::analysis AND GTest_FOUND)
  tcnum_add_example(kernel_test kernel_test.cpp tcnum::analysis GTest::gtest_main)
endif()
