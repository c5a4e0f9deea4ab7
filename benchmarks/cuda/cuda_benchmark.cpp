// Times the CUDA back end beside cuBLAS's SGEMM, and checks each result: against the card's own tensor cores
// where they are the unit, and against the CPU. Usage: cuda_benchmark [SIDE]. The status is 1 if any output
// differs.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <random>

#include "tcnum/catalog.hpp"
#include "tcnum/matmul.hpp"

namespace {

using namespace tcnum;

constexpr int repetitions = 7;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw Error(cudaGetErrorString(status));
}

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw Error(cublasGetStatusString(status));
}

/// A matrix and its copy on the device.
class Mirrored {
 public:
  explicit Mirrored(Matrix matrix) : host_(std::move(matrix)) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, host_.bytes().size()));
    memory_.reset(memory);
    check(cudaMemcpy(memory, host_.bytes().data(), host_.bytes().size(), cudaMemcpyHostToDevice));
  }

  MatrixView host() const { return host_; }
  MutableMatrixView device() const { return {memory_.get(), host_.format(), host_.shape(), host().strides}; }

  MatrixView download() {
    check(cudaMemcpy(host_.bytes().data(), memory_.get(), host_.bytes().size(), cudaMemcpyDeviceToHost));
    return host_;
  }

 private:
  Matrix host_;
  std::unique_ptr<void, cudaError_t (*)(void*)> memory_{nullptr, cudaFree};
};

Matrix normal_matrix(int side, std::uint64_t seed) {
  Matrix matrix(f32, {1, side, side});
  std::mt19937_64 engine(seed);
  std::normal_distribution<float> normal;
  for_each_position(matrix.shape(), [&](const Position& at) {
    matrix.set_code(at, std::bit_cast<std::uint32_t>(normal(engine)));
  });
  return matrix;
}

double median_of(int count, const std::function<double()>& seconds) {
  seconds();
  std::vector<double> times(static_cast<std::size_t>(count));
  std::generate(times.begin(), times.end(), seconds);
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

Index count_differing(const MatrixView& x, const MatrixView& y) {
  Index count = 0;
  for_each_position(x.shape, [&](const Position& at) { count += x.code(at) != y.code(at) ? 1 : 0; });
  return count;
}

class Cublas {
 public:
  Cublas() {
    check(cublasCreate(&handle_));
    check(cudaEventCreate(&start_));
    check(cudaEventCreate(&stop_));
  }
  Cublas(const Cublas&) = delete;
  Cublas& operator=(const Cublas&) = delete;
  ~Cublas() {
    cudaEventDestroy(stop_);
    cudaEventDestroy(start_);
    cublasDestroy(handle_);
  }

  /// d = a b in f32, for square row-major matrices. Returns the seconds taken.
  double multiply(const Mirrored& a, const Mirrored& b, const Mirrored& d) const {
    const Format format = a.host().format;
    const cudaDataType type = format == f16 ? CUDA_R_16F : format == bf16 ? CUDA_R_16BF : CUDA_R_32F;
    const auto n = static_cast<int>(a.host().shape.rows);
    const float one = 1;
    const float zero = 0;
    check(cudaEventRecord(start_));
    check(cublasGemmEx(handle_, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b.device().data, type, n,
                       a.device().data, type, n, &zero, d.device().data, CUDA_R_32F, n, CUBLAS_COMPUTE_32F,
                       CUBLAS_GEMM_DEFAULT));
    check(cudaEventRecord(stop_));
    check(cudaEventSynchronize(stop_));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_, stop_));
    return milliseconds / 1e3;
  }

 private:
  cublasHandle_t handle_ = nullptr;
  cudaEvent_t start_ = nullptr;
  cudaEvent_t stop_ = nullptr;
};

class Bench {
 public:
  explicit Bench(int side)
      : a_(normal_matrix(side, 1)), b_(normal_matrix(side, 2)), witness_(Matrix(f32, {1, side, side})) {
    sgemm_seconds_ = median_of(repetitions, [&] { return cublas_.multiply(a_, b_, witness_); });
    std::printf("%s, %d^3: SGEMM takes %.2f ms\n\n", card_.c_str(), side, 1e3 * sgemm_seconds_);
    std::printf("%-36s %9s %8s  %s\n", "work", "ms", "x SGEMM", "outputs that differ");
  }

  bool all_agreed() const { return differing_ == 0; }
  Mirrored a_in(const Format& format) const { return Mirrored(convert(a_.host(), format)); }
  Mirrored b_in(const Format& format) const { return Mirrored(convert(b_.host(), format)); }

  void run(const std::string& name, const Unit& unit, const Mirrored& a, const Mirrored& b,
           const Schedule& schedule = {}, bool avoid_fp64 = false) {
    Mirrored d(Matrix(unit.model.accumulation.format, a.host().shape));
    const auto once = [&] {
      return matmul_into(d.device(), unit, {a.device(), b.device()}, schedule,
                         {.cuda = {.device_memory = true, .avoid_fp64 = avoid_fp64}})
          .kernel_seconds;
    };
    const double first = once();
    const double seconds = first > 0.5 ? first : median_of(repetitions, once);
    std::printf("%-36s %9.2f %8.2f ", name.c_str(), 1e3 * seconds, seconds / sgemm_seconds_);

    // The CPU takes all the rows if it has a fast kernel for them.
    const MatrixView result = d.download();
    const bool is_slow = unit.model.accumulation.rounding == Rounding::stochastic;
    const Shape rows{1, is_slow ? 1 : result.shape.rows, result.shape.columns};
    compare("the CPU", matmul(unit, {a.host().slice({}, rows), b.host()}, schedule), result);
    if (schedule == Schedule{} && is_run_by_cublas(unit, a.host().format)) {
      cublas_.multiply(a, b, witness_);
      compare("cuBLAS", witness_.download(), result);
    }
    std::printf("\n");
  }

 private:
  bool is_run_by_cublas(const Unit& unit, const Format& format) const {
    try {
      return (format == f16 || format == bf16) &&
             unit == static_cast<const Unit&>(find_instruction(card_, format));
    } catch (const Error&) {
      return false;  // The catalog lacks this card.
    }
  }

  void compare(const char* whose, const MatrixView& expected, const MatrixView& actual) {
    const Index count = count_differing(expected, actual);
    std::printf(" %lld of %lld from %s;", static_cast<long long>(count),
                static_cast<long long>(expected.shape.size()), whose);
    differing_ += count;
  }

  std::string card_ = cuda_devices().at(0);
  Cublas cublas_;
  Mirrored a_;
  Mirrored b_;
  Mirrored witness_;
  double sgemm_seconds_ = 0;
  Index differing_ = 0;
};

Mirrored changed(const Mirrored& given, const std::function<Code(const Position&, Code)>& change) {
  Matrix matrix(given.host());
  for_each_position(matrix.shape(),
                    [&](const Position& at) { matrix.set_code(at, change(at, matrix.code(at))); });
  return Mirrored(std::move(matrix));
}

void run_f16_cases(Bench& bench, const Mirrored& a, const Mirrored& b) {
  const Unit& hopper = find_instruction("H100", f16);
  bench.run("V100 f16", find_instruction("V100", f16), a, b);
  bench.run("H100 f16, f16 accumulator", find_instruction("H100", {.a = f16, .accumulator = f16}), a, b);
  bench.run("H100 f16, split into 4", hopper, a, b, {.split_k_count = 4});
  bench.run("H100 f16, half of A zero", hopper,
            changed(a, [](const Position&, Code x) { return x >> 15 != 0 ? 0 : x; }), b);
  bench.run("H100 f16, one NaN in A", hopper,
            changed(a, [](const Position& at, Code x) { return at == Position{} ? 0x7FFF : x; }), b);
  Unit stochastic = hopper;
  stochastic.model.accumulation.rounding = Rounding::stochastic;
  bench.run("H100 f16, stochastic: general kernel", stochastic, a, b);
}

}  // namespace

int main(int argc, char** argv) try {
  if (cuda_devices().empty()) throw Error("no GPU was found");
  const int side = argc > 1 ? std::atoi(argv[1]) : 4096;
  if (side <= 0) throw Error("usage: cuda_benchmark [SIDE]");
  Bench bench(side);
  for (const Format& format : {f16, bf16, tf32, e4m3}) {
    const Mirrored a = bench.a_in(format);
    const Mirrored b = bench.b_in(format);
    for (const std::string gpu : {"H100", "A100"}) {
      if (gpu == "H100" || format != e4m3)
        bench.run(gpu + " " + to_string(format), find_instruction(gpu, format), a, b);
    }
    if (format.bits() == 16) {
      for (const std::string gpu : {"H100", "A100"})
        bench.run(gpu + " " + to_string(format) + ", without FP64", find_instruction(gpu, format), a, b, {},
                  true);
      bench.run("MI300X " + to_string(format), find_instruction("MI300X", format), a, b);
    }
    if (format == bf16 || format == e4m3)
      bench.run("MI350X " + to_string(format), find_instruction("MI350X", format), a, b);
    if (format == f16) run_f16_cases(bench, a, b);
    if (format == e4m3)
      bench.run("H100 e4m3, promoted every 128", find_instruction("H100", e4m3), a, b,
                {.promote_every = 128});
  }
  bench.run("MI300X e4m3fnuz", find_instruction("MI300X", e4m3fnuz), bench.a_in(e4m3fnuz),
            bench.b_in(e4m3fnuz));
  return bench.all_agreed() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "cuda_benchmark: %s\n", error.what());
  return 2;
}
