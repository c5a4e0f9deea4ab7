// CUTLASS's usual GEMM for the GPU that ARCH names. It reads a.bin and b.bin in f16, and writes d.bin in f32.
#include <fstream>

#include "cutlass/cutlass.h"
#if ARCH == 80
#include "cutlass/gemm/device/gemm.h"
#else
#include "cutlass/epilogue/collective/collective_builder.hpp"
#include "cutlass/gemm/collective/collective_builder.hpp"
#include "cutlass/gemm/device/gemm_universal_adapter.h"
#include "cutlass/gemm/kernel/gemm_universal.hpp"
#endif

using Half = cutlass::half_t;
using ByRows = cutlass::layout::RowMajor;
using ByColumns = cutlass::layout::ColumnMajor;

constexpr int m = 264, n = 136, k = 328;

#if ARCH == 80
cutlass::Status multiply(Half* a, Half* b, float* d) {
  using Gemm = cutlass::gemm::device::Gemm<Half, ByRows, Half, ByColumns, float, ByRows, float,
                                           cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80>;
  return Gemm()({{m, n, k}, {a, k}, {b, k}, {d, n}, {d, n}, {1, 0}});
}
#else
cutlass::Status multiply(Half* a, Half* b, float* d) {
  using namespace cute;
  namespace epilogue = cutlass::epilogue::collective;
  namespace gemm = cutlass::gemm;
  using Arch = std::conditional_t<ARCH == 90, cutlass::arch::Sm90, cutlass::arch::Sm100>;
  using Tile = Shape<Int<ARCH == 90 ? 128 : 256>, _128, _64>;
  using Cluster = Shape<_2, _1, _1>;
  using Epilogue =
      epilogue::CollectiveBuilder<Arch, cutlass::arch::OpClassTensorOp, Tile, Cluster,
                                  epilogue::EpilogueTileAuto, float, float, float, ByRows, 4, float, ByRows,
                                  4, epilogue::EpilogueScheduleAuto>::CollectiveOp;
  using Stages = gemm::collective::StageCountAutoCarveout<sizeof(Epilogue::SharedStorage)>;
  using Mainloop = gemm::collective::CollectiveBuilder<Arch, cutlass::arch::OpClassTensorOp, Half, ByRows, 8,
                                                       Half, ByColumns, 8, float, Tile, Cluster, Stages,
                                                       gemm::collective::KernelScheduleAuto>::CollectiveOp;
  using Gemm = gemm::device::GemmUniversalAdapter<
      gemm::kernel::GemmUniversal<Shape<int, int, int>, Mainloop, Epilogue> >;
  const auto rows_of = [](int64_t length) { return make_stride(length, _1{}, int64_t{0}); };
  const Gemm::Arguments arguments{gemm::GemmUniversalMode::kGemm,
                                  {m, n, k},
                                  {a, rows_of(k), b, rows_of(k)},
                                  {{1, 0}, d, rows_of(n), d, rows_of(n)}};
  void* workspace = nullptr;
  cudaMalloc(&workspace, Gemm::get_workspace_size(arguments));
  return Gemm().run(arguments, workspace);
}
#endif

template <class T>
T* managed(int count, const char* file = "") {
  T* data = nullptr;
  cudaMallocManaged(&data, count * sizeof(T));
  std::ifstream(file, std::ios::binary).read(reinterpret_cast<char*>(data), count * sizeof(T));
  return data;
}

int main() {
  auto* const d = managed<float>(m * n);
  const cutlass::Status status = multiply(managed<Half>(m * k, "a.bin"), managed<Half>(n * k, "b.bin"), d);
  if (status != cutlass::Status::kSuccess || cudaDeviceSynchronize() != cudaSuccess) return 1;
  std::ofstream("d.bin", std::ios::binary).write(reinterpret_cast<char*>(d), m * n * sizeof(float));
}
