tcnum_add_example(iterative_refinement iterative_refinement.cpp)
if(TARGET tcnum::analysis)
  tcnum_add_example(promotion_interval promotion_interval.cpp tcnum::analysis)
endif()
