find_package(benchmark REQUIRED)

tcnum_add_subdirectories()
