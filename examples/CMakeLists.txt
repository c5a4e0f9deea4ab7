# Builds one example from one source, linked to the libraries that follow, and has CTest run it.
function(tcnum_add_example name source)
  add_executable(example_${name} ${source})
  tcnum_configure_target(example_${name})
  target_compile_options(example_${name} PRIVATE -O0)  # The time is spent in the library.
  target_link_libraries(example_${name} PRIVATE tcnum::tcnum ${ARGN})
  add_test(NAME example_${name} COMMAND example_${name})
endfunction()

tcnum_add_subdirectories()
