// Kernels as users write them. Each GEMM computes D = A B for bf16 operands whose rows and columns run along
// k, with one chain over k for each output.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include <cstdint>

namespace {

using bf16 = __nv_bfloat16;

__device__ uint32_t shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

/// Starts copying rows of 128 bytes, whose chunks of 16 are swizzled as wgmma takes them.
template <int rows, int threads>
__device__ void start_copy(uint32_t to, const void* from, int row_bytes) {
#pragma unroll
  for (int pass = 0; pass < rows * 8 / threads; ++pass) {
    const int row = pass * threads / 8 + threadIdx.x / 8;
    const int chunk = threadIdx.x % 8;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to + row * 128 + (chunk ^ row % 8) * 16),
                 "l"(static_cast<const char*>(from) + row * row_bytes + chunk * 16));
  }
}

/// Waits for every thread's copies.
__device__ void finish_copies() {
  asm volatile("cp.async.wait_all; fence.proxy.async;" ::: "memory");
  __syncthreads();
}

/// 16 x 16 elements of such rows, as the registers of mma's A.
template <bool transposes = false>
__device__ void load_square(uint32_t (&to)[4], uint32_t tile, int first_row, int first_chunk) {
  const int row = first_row + threadIdx.x % 16;
  const uint32_t from = tile + row * 128 + (first_chunk + threadIdx.x % 32 / 16 ^ row % 8) * 16;
  if (transposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(from));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(from));
  }
}

__device__ void mma(float (&d)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

/// A warp's 16 rows.
template <int tiles>
__device__ void store_rows(float* d, int columns, const float (&sums)[tiles][4]) {
  d += threadIdx.x % 32 / 4 * columns + threadIdx.x % 4 * 2;
#pragma unroll
  for (int j = 0; j < tiles; ++j) {
    *reinterpret_cast<float2*>(d + 8 * j) = {sums[j][0], sums[j][1]};
    *reinterpret_cast<float2*>(d + 8 * j + 8 * columns) = {sums[j][2], sums[j][3]};
  }
}

#define FOUR(j) "+f"(d[j][0]), "+f"(d[j][1]), "+f"(d[j][2]), "+f"(d[j][3])
#define SIXTEEN(j) FOUR(j), FOUR(j + 1), FOUR(j + 2), FOUR(j + 3)

__device__ void wgmma(float (&d)[16][4], uint32_t a, uint32_t b) {
  const auto describe = [](uint32_t address) { return address / 16 | 1ULL << 16 | 64ULL << 32 | 1ULL << 62; };
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, %64, %65, 1, 1, 1, "
      "0, 0;"
      : SIXTEEN(0), SIXTEEN(4), SIXTEEN(8), SIXTEEN(12)
      : "l"(describe(a)), "l"(describe(b)));
}

constexpr int tile_bytes = 128 * 128;

/// The loop over k of a block of 128 x 128 outputs, in two stages. `multiply` is given the tiles of A and B.
template <int threads, class Multiply>
__device__ void for_each_stage(const bf16* a, const bf16* b, int k, Multiply multiply) {
  extern __shared__ __align__(1024) char stages[];
  const auto stage = [&](int first) { return shared_address(stages) + first / 64 % 2 * 2 * tile_bytes; };
  const auto fetch = [&](int first) {
    start_copy<128, threads>(stage(first), a + blockIdx.y * 128 * k + first, 2 * k);
    start_copy<128, threads>(stage(first) + tile_bytes, b + blockIdx.x * 128 * k + first, 2 * k);
  };
  fetch(0);
  for (int first = 0; first < k; first += 64) {
    finish_copies();
    if (first + 64 < k) fetch(first + 64);
    multiply(stage(first), stage(first) + tile_bytes);
  }
}

__device__ uint32_t pack(float low, float high) {
  const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
  return reinterpret_cast<const uint32_t&>(pair);
}

}  // namespace

/// Four warps for 32 x 32 outputs.
extern "C" __global__ void gemm_wmma(const bf16* a, const bf16* b, float* d, int n, int k) {
  using namespace nvcuda::wmma;
  const int row = blockIdx.y * 32 + threadIdx.x / 64 * 16;
  const int column = blockIdx.x * 32 + threadIdx.x / 32 % 2 * 16;
  fragment<matrix_a, 16, 16, 16, bf16, row_major> x;
  fragment<matrix_b, 16, 16, 16, bf16, col_major> y;
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, 0.0F);
  for (int first = 0; first < k; first += 16) {
    load_matrix_sync(x, a + row * k + first, k);
    load_matrix_sync(y, b + column * k + first, k);
    mma_sync(sums, x, y, sums);
  }
  store_matrix_sync(d + row * n + column, sums, n, mem_row_major);
}

/// Four warps, each with 64 x 64 outputs.
extern "C" __global__ void gemm_mma(const bf16* a, const bf16* b, float* d, int n, int k) {
  const int row = threadIdx.x / 64 * 64;
  const int column = threadIdx.x / 32 % 2 * 64;
  float sums[4][8][4] = {};
  for_each_stage<128>(a, b, k, [&](uint32_t a_tile, uint32_t b_tile) {
#pragma unroll
    for (int chunk = 0; chunk < 8; chunk += 2) {
      uint32_t x[4][4];
      uint32_t y[4][4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        load_square(x[i], a_tile, row + 16 * i, chunk);
        load_square(y[i], b_tile, column + 16 * i, chunk);
      }
#pragma unroll
      for (int i = 0; i < 32; ++i)
        mma(sums[i / 8][i % 8], x[i / 8], y[i % 8 / 2][i % 2], y[i % 8 / 2][i % 2 + 2]);
    }
  });
#pragma unroll
  for (int i = 0; i < 4; ++i)
    store_rows(d + (blockIdx.y * 128 + row + 16 * i) * n + blockIdx.x * 128 + column, n, sums[i]);
}

/// Two warpgroups, each with 64 x 128 outputs.
extern "C" __global__ void gemm_wgmma(const bf16* a, const bf16* b, float* d, int n, int k) {
  float sums[16][4] = {};
  for_each_stage<256>(a, b, k, [&](uint32_t a_tile, uint32_t b_tile) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int byte = 0; byte < 128; byte += 32)
      wgmma(sums, a_tile + threadIdx.x / 128 * 64 * 128 + byte, b_tile + byte);
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
  });
  store_rows(d + (blockIdx.y * 128 + threadIdx.x / 32 * 16) * n + blockIdx.x * 128, n, sums);
}

/// Causal attention with heads of 64, and an online softmax. Four warps take 64 queries.
extern "C" __global__ void attention(const bf16* q, const bf16* k, const bf16* v, float* out) {
  __shared__ __align__(128) char tiles[3][64 * 128];
  const int first_query = blockIdx.x * 64 + threadIdx.x / 32 * 16;
  start_copy<64, 128>(shared_address(tiles[0]), q + blockIdx.x * 64 * 64, 128);
  float result[8][4] = {};
  float largest[2] = {-INFINITY, -INFINITY};
  float total[2] = {};
  for (int first_key = 0; first_key <= blockIdx.x * 64; first_key += 64) {
    __syncthreads();
    start_copy<64, 128>(shared_address(tiles[1]), k + first_key * 64, 128);
    start_copy<64, 128>(shared_address(tiles[2]), v + first_key * 64, 128);
    finish_copies();

    float scores[8][4] = {};
    uint32_t x[4];
    uint32_t y[4];
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      if (i % 4 == 0) load_square(x, shared_address(tiles[0]), threadIdx.x / 32 * 16, i / 4 * 2);
      load_square(y, shared_address(tiles[1]), i % 4 * 16, i / 4 * 2);
      mma(scores[i % 4 * 2], x, y[0], y[2]);
      mma(scores[i % 4 * 2 + 1], x, y[1], y[3]);
    }

#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int query = first_query + threadIdx.x % 32 / 4 + 8 * half;
      float most = largest[half];
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        float& score = scores[i / 2][2 * half + i % 2];
        score = first_key + i / 2 * 8 + threadIdx.x % 4 * 2 + i % 2 <= query ? score * 0.15F : -INFINITY;
        most = fmaxf(most, score);
      }
      for (int step = 1; step < 4; step *= 2) most = fmaxf(most, __shfl_xor_sync(~0U, most, step));
      const float shrink = expf(largest[half] - most);
      largest[half] = most;
      total[half] *= shrink;
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        float& score = scores[i / 2][2 * half + i % 2];
        score = __expf(score - most);
        total[half] += score;
        result[i / 2][2 * half + i % 2] *= shrink;
      }
    }

#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const auto& left = scores[i / 4 * 2];
      const auto& right = scores[i / 4 * 2 + 1];
      const uint32_t weights[4] = {pack(left[0], left[1]), pack(left[2], left[3]), pack(right[0], right[1]),
                                   pack(right[2], right[3])};
      load_square<true>(y, shared_address(tiles[2]), i / 4 * 16, i % 4 * 2);
      mma(result[i % 4 * 2], weights, y[0], y[1]);
      mma(result[i % 4 * 2 + 1], weights, y[2], y[3]);
    }
  }
#pragma unroll
  for (float& sum : total) {
    for (int step = 1; step < 4; step *= 2) sum += __shfl_xor_sync(~0U, sum, step);
  }
#pragma unroll
  for (int i = 0; i < 32; ++i) result[i / 4][i % 4] /= total[i % 4 / 2];
  store_rows(out + first_query * 64, 64, result);
}
