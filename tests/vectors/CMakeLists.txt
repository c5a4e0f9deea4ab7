if(TARGET tcnum::io)
  tcnum_add_tests(vectors tcnum::io)
endif()
