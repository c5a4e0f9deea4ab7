enable_language(C)
tcnum_add_example(c gemm.c)
