"""The GEMM routines of the BLAS, as analysts call them: SGEMM, DGEMM, CGEMM and ZGEMM."""
