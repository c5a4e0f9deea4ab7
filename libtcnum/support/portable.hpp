// Marks the arithmetic that the CUDA kernels share with the CPU. A constexpr function needs no mark.
#pragma once

#ifdef __CUDACC__
#define TCNUM_PORTABLE __host__ __device__ inline
/// For a long function with many callers, which nvcc would take minutes to inline into them all.
#define TCNUM_PORTABLE_OUTLINED __host__ __device__ __noinline__ inline
#else
#define TCNUM_PORTABLE inline
#define TCNUM_PORTABLE_OUTLINED inline
#endif

/// For an array that device code indexes.
#ifdef __CUDA_ARCH__
#define TCNUM_PORTABLE_TABLE static __device__ constexpr
#else
#define TCNUM_PORTABLE_TABLE inline constexpr
#endif
