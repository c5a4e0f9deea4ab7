"""Measures the scheme `cublas-fp64` against cuBLAS."""
