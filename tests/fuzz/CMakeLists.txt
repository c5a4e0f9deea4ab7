tcnum_add_tests(fuzz_corpus tcnum::io tcnum::ptx tcnum_test_helpers)
target_compile_definitions(fuzz_corpus_tests PRIVATE TCNUM_CORPUS_DIR="${CMAKE_CURRENT_SOURCE_DIR}/corpus")

# With Clang and -DTCNUM_SANITIZE=address,undefined,fuzzer-no-link. CONTRIBUTING.md shows how to run it.
if(TCNUM_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(tcnum_fuzz libfuzzer/entry.cpp targets.cpp)
  tcnum_configure_target(tcnum_fuzz)
  target_include_directories(tcnum_fuzz PRIVATE ${tcnum_SOURCE_DIR}/tests ${tcnum_SOURCE_DIR}/libtcnum)
  target_link_libraries(tcnum_fuzz PRIVATE tcnum::io tcnum::ptx)
  target_link_options(tcnum_fuzz PRIVATE -fsanitize=fuzzer)
endif()
