tcnum_add_tests(kernel tcnum_test_support)
# A cross build has no tcnum::hardware, and needs only this file of it.
target_sources(kernel_tests PRIVATE ${tcnum_SOURCE_DIR}/libtcnum/hardware/cpu_instructions.cpp)
