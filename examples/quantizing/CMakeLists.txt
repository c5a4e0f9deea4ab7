tcnum_add_example(fp4_product fp4_product.cpp)
