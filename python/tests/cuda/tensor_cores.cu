// Multiplies a.bin (64 x 128, by rows) by b.bin (128 x 32, by columns), both in f16, in two ways. Writes
// wmma.bin and mma.bin, by rows in f32.
#include <mma.h>

#include <cstdint>
#include <fstream>

constexpr int m = 64;
constexpr int n = 32;
constexpr int k = 128;

__global__ void through_wmma(const half* a, const half* b, float* d) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> x;
  fragment<matrix_b, 16, 16, 16, half, col_major> y;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  for (int step = 0; step < k; step += 16) {
    load_matrix_sync(x, a + 16 * blockIdx.x * k + step, k);
    load_matrix_sync(y, b + 16 * blockIdx.y * k + step, k);
    mma_sync(sum, x, y, sum);
  }
  store_matrix_sync(d + 16 * blockIdx.x * n + 16 * blockIdx.y, sum, n, mem_row_major);
}

__global__ void through_mma(const half* a, const half* b, float* d) {
  const int group = threadIdx.x / 4;
  const int pair = threadIdx.x % 4 * 2;
  const int row = 16 * blockIdx.x + group;
  const auto at = [=](const half* x, int line, int step) {
    return *reinterpret_cast<const std::uint32_t*>(x + line * k + step + pair);
  };
  float sum[4] = {};
  for (int step = 0; step < k; step += 8) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(at(a, row, step)), "r"(at(a, row + 8, step)), "r"(at(b, 8 * blockIdx.y + group, step)));
  }
  for (int i = 0; i < 4; ++i) d[(row + i / 2 * 8) * n + 8 * blockIdx.y + pair + i % 2] = sum[i];
}

half* load(const char* path, int count) {
  char* data = nullptr;
  cudaMallocManaged(&data, 2 * count);
  std::ifstream(path, std::ios::binary).read(data, 2 * count);
  return reinterpret_cast<half*>(data);
}

void save(const char* path, const float* d) {
  char bytes[4 * m * n];
  cudaMemcpy(bytes, d, sizeof bytes, cudaMemcpyDeviceToHost);
  std::ofstream(path, std::ios::binary).write(bytes, sizeof bytes);
}

int main() {
  const half* const a = load("a.bin", m * k);
  const half* const b = load("b.bin", k * n);
  float* d = nullptr;
  cudaMalloc(&d, 4 * m * n);
  through_wmma<<<dim3(m / 16, n / 16), 32>>>(a, b, d);
  save("wmma.bin", d);
  through_mma<<<dim3(m / 16, n / 8), 32>>>(a, b, d);
  save("mma.bin", d);
  return cudaGetLastError();
}
