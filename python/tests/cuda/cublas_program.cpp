// Calls cuBLAS through its real headers, on small integers, whose results no order changes. It names each
// call that gives other values than plain loops do, and ends with their number.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <complex>
#include <cstdio>
#include <cstring>
#include <functional>
#include <vector>

namespace {

using Number = std::complex<double>;
using Formula = std::function<Number(int, int)>;

int failures = 0;
cublasHandle_t handle;

void expect(bool holds, const char* what) {
  if (!holds) std::printf("wrong: %s\n", what), ++failures;
}

#define OK(call) expect((call) == 0, #call)

template <class T>
T from(Number x) {
  if constexpr (std::is_same_v<T, cuComplex> || std::is_same_v<T, cuDoubleComplex>) {
    return {static_cast<decltype(T::x)>(x.real()), static_cast<decltype(T::x)>(x.imag())};
  } else {
    return static_cast<T>(static_cast<float>(x.real()));
  }
}

template <class T>
Number value(T x) {
  if constexpr (std::is_same_v<T, cuComplex> || std::is_same_v<T, cuDoubleComplex>) {
    return {x.x, x.y};
  } else {
    return static_cast<double>(x);
  }
}

constexpr int m = 5, n = 3, k = 4, batches = 2;
constexpr int side = 8;  // Every matrix lies in a square of this side, so all have gaps.
constexpr int stride = side * side;

/// A batch of squares in the GPU's memory. Column j of the second is column j + side.
template <class T>
struct Squares {
  explicit Squares(int seed) : first(batches * stride) {
    for (int i = 0; i < batches * stride; ++i)
      first[i] = from<T>(Number((i * i + seed * i) % 7 - 3, (i * i / 3 + seed) % 5 - 2));
    OK(cudaMalloc(reinterpret_cast<void**>(&data), batches * stride * sizeof(T)));
    OK(cudaMalloc(reinterpret_cast<void**>(&list), batches * sizeof(T*)));
    T* const starts[] = {data, data + stride};
    OK(cublasSetVector(batches, sizeof(T*), starts, 1, list, 1));
    restore();
  }

  void restore() const {
    OK(cublasSetMatrix(side, batches * side, sizeof(T), first.data(), side, data, side));
  }
  Number operator()(int i, int j) const { return value(first[i + j * side]); }

  /// The first `count` squares have the formula's values in their corners, and nothing else has changed.
  void check(int status, int rows, int columns, int count, const Formula& formula, const char* what) const {
    std::vector<T> now(first.size());
    OK(cublasGetVectorAsync_64(batches * stride, sizeof(T), data, 1, now.data(), 1, nullptr));
    bool is_right = status == 0;
    for (int j = 0; j < batches * side; ++j) {
      for (int i = 0; i < side; ++i) {
        const bool is_written = i < rows && j % side < columns && j / side < count;
        is_right &= value(now[i + j * side]) == (is_written ? formula(i, j) : (*this)(i, j));
      }
    }
    expect(is_right, what);
    restore();
  }

  std::vector<T> first;
  T* data = nullptr;
  T** list = nullptr;
};

#define GIVES(rows, columns, count, formula, call) c.check(call, rows, columns, count, formula, #call)

Number sum(int count, const std::function<Number(int)>& term) {
  Number total = 0;
  for (int l = 0; l < count; ++l) total += term(l);
  return total;
}

constexpr cublasOperation_t N = CUBLAS_OP_N, T_ = CUBLAS_OP_T, H = CUBLAS_OP_C;
constexpr cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER, upper = CUBLAS_FILL_MODE_UPPER;

template <class In, class Out = In, class Factor = Out>
struct Problem {
  Squares<In> a{1}, b{2};
  Squares<Out> c{3};
  Factor alpha = from<Factor>({2, -1}), beta = from<Factor>({-3, 1});

  Number updated(Number product, int i, int j) const {
    return value(alpha) * product + value(beta) * c(i, j);
  }

  /// The adjoint of A, times B.
  Formula gemm = [this](int i, int j) {
    return updated(sum(k, [&](int l) { return std::conj(a(l, i + j / side * side)) * b(l, j); }), i, j);
  };
};

#define TYPED_GEMMS(Letter, width)                                                                           \
  GIVES(m, n, 1, gemm,                                                                                       \
        cublas##Letter##gemm##width(handle, H, N, m, n, k, &alpha, a.data, side, b.data, side, &beta,        \
                                    c.data, side));                                                          \
  GIVES(m, n, 2, gemm,                                                                                       \
        cublas##Letter##gemmBatched##width(handle, H, N, m, n, k, &alpha, a.list, side, b.list, side, &beta, \
                                           c.list, side, batches));                                          \
  GIVES(                                                                                                     \
      m, n, 2, gemm,                                                                                         \
      cublas##Letter##gemmStridedBatched##width(handle, H, N, m, n, k, &alpha, a.data, side, stride, b.data, \
                                                side, stride, &beta, c.data, side, stride, batches))

template <class In, class Out, class Factor>
struct Mixed : Problem<In, Out, Factor> {
  void run(cudaDataType in, cudaDataType out, cublasComputeType_t compute) {
    auto& [a, b, c, alpha, beta, gemm] = static_cast<Problem<In, Out, Factor>&>(*this);
    const auto list = [](auto& x) { return reinterpret_cast<void* const*>(x.list); };
    GIVES(m, n, 1, gemm,
          cublasGemmEx(handle, H, N, m, n, k, &alpha, a.data, in, side, b.data, in, side, &beta, c.data, out,
                       side, compute, CUBLAS_GEMM_DEFAULT));
    GIVES(m, n, 2, gemm,
          cublasGemmBatchedEx_64(handle, H, N, m, n, k, &alpha, list(a), in, side, list(b), in, side, &beta,
                                 list(c), out, side, batches, compute, CUBLAS_GEMM_DEFAULT));
    GIVES(m, n, 2, gemm,
          cublasGemmStridedBatchedEx(handle, H, N, m, n, k, &alpha, a.data, in, side, stride, b.data, in,
                                     side, stride, &beta, c.data, out, side, stride, batches, compute,
                                     CUBLAS_GEMM_ALGO3));
    if constexpr (std::is_same_v<Factor, float>)
      GIVES(m, n, 1, gemm,
            cublasSgemmEx(handle, H, N, m, n, k, &alpha, a.data, in, side, b.data, in, side, &beta, c.data,
                          out, side));
  }
};

struct Halves : Problem<__half> {
  void run() {
    TYPED_GEMMS(H, );
    TYPED_GEMMS(H, _64);
  }
};

template <class T>
struct Routines : Problem<T> {
  using Problem<T>::a, Problem<T>::b, Problem<T>::c, Problem<T>::alpha, Problem<T>::beta, Problem<T>::updated;

  Number unit_lower(int i, int j) const { return i == j ? 1 : i > j ? a(i, j) : 0; }

  Formula symm = [this](int i, int j) {
    return updated(sum(n, [&](int l) { return b(i, l) * a(std::min(l, j), std::max(l, j)); }), i, j);
  };
  Formula syrk = [this](int i, int j) {
    return i < j ? c(i, j) : updated(sum(k, [&](int l) { return a(l, i) * a(l, j); }), i, j);
  };
  Formula syr2k = [this](int i, int j) {
    return i > j ? c(i, j)
                 : updated(sum(k, [&](int l) { return a(i, l) * b(j, l) + b(i, l) * a(j, l); }), i, j);
  };
  Formula trmm = [this](int i, int j) {
    return value(alpha) * sum(m, [&](int l) { return unit_lower(i, l) * b(l, j); });
  };
  Formula trsm = [this](int i, int j) {
    return value(alpha) * c(i, j) - sum(i, [&](int l) { return a(i, l) * trsm(l, j); });
  };
  Formula geam = [this](int i, int j) { return value(alpha) * std::conj(a(j, i)) + value(beta) * b(i, j); };
  Formula gemv = [this](int /*i*/, int j) {
    return updated(sum(m, [&](int l) { return std::conj(a(l, j)) * b(m - 1 - l, 0); }), 0, j);
  };
  Formula axpy = [this](int /*i*/, int j) { return value(alpha) * a(2 * j, 0) + c(0, j); };
  Formula scal = [this](int i, int j) { return value(alpha) * c(i, j); };
  Formula copy = [this](int i, int /*j*/) { return a(0, i); };
  Formula dot = [this](int /*i*/, int /*j*/) {
    return sum(m, [&](int l) { return std::conj(a(l, 0)) * b(0, l); });
  };
};

#define ROUTINES(Letter, width, dot_name)                                                                   \
  TYPED_GEMMS(Letter, width);                                                                               \
  GIVES(m, n, 1, symm,                                                                                      \
        cublas##Letter##symm##width(handle, CUBLAS_SIDE_RIGHT, upper, m, n, &alpha, a.data, side, b.data,   \
                                    side, &beta, c.data, side));                                            \
  GIVES(n, n, 1, syrk,                                                                                      \
        cublas##Letter##syrk##width(handle, lower, T_, n, k, &alpha, a.data, side, &beta, c.data, side));   \
  GIVES(n, n, 1, syr2k,                                                                                     \
        cublas##Letter##syr2k##width(handle, upper, N, n, k, &alpha, a.data, side, b.data, side, &beta,     \
                                     c.data, side));                                                        \
  GIVES(m, n, 1, trmm,                                                                                      \
        cublas##Letter##trmm##width(handle, CUBLAS_SIDE_LEFT, lower, N, CUBLAS_DIAG_UNIT, m, n, &alpha,     \
                                    a.data, side, b.data, side, c.data, side));                             \
  GIVES(m, n, 1, trsm,                                                                                      \
        cublas##Letter##trsm##width(handle, CUBLAS_SIDE_LEFT, lower, N, CUBLAS_DIAG_UNIT, m, n, &alpha,     \
                                    a.data, side, c.data, side));                                           \
  GIVES(m, n, 1, geam,                                                                                      \
        cublas##Letter##geam##width(handle, H, N, m, n, &alpha, a.data, side, &beta, b.data, side, c.data,  \
                                    side));                                                                 \
  GIVES(                                                                                                    \
      1, n, 1, gemv,                                                                                        \
      cublas##Letter##gemv##width(handle, H, m, n, &alpha, a.data, side, b.data, -1, &beta, c.data, side)); \
  GIVES(1, n, 1, axpy, cublas##Letter##axpy##width(handle, n, &alpha, a.data, 2, c.data, side));            \
  GIVES(m, 1, 1, scal, cublas##Letter##scal##width(handle, m, &alpha, c.data, 1));                          \
  GIVES(m, 1, 1, copy, cublas##Letter##copy##width(handle, m, a.data, side, c.data, 1));                    \
  GIVES(m, 1, 1, copy, cublas##Letter##swap##width(handle, m, a.data, side, c.data, 1));                    \
  expect(cublas##Letter##copy##width(handle, m, a.data, side, b.data, 1) == 0, "copy");                     \
  b.check(0, m, 1, 1, c, "the other half of swap");                                                         \
  a.restore();                                                                                              \
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));                                             \
  GIVES(1, 1, 1, dot, cublas##dot_name##width(handle, m, a.data, 1, b.data, side, c.data));                 \
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST))

struct Singles : Routines<float> {
  void run() { ROUTINES(S, , Sdot); }
};

struct Doubles : Routines<double> {
  void run() { ROUTINES(D, _64, Ddot); }
};

struct ComplexSingles : Routines<cuComplex> {
  void run() { ROUTINES(C, _64, Cdotc); }
};

struct ComplexDoubles : Routines<cuDoubleComplex> {
  Number hermitian(const Squares<cuDoubleComplex>& x, int i, int j) const {
    return i == j ? x(i, i).real() : i < j ? x(i, j) : std::conj(x(j, i));
  }

  void run() {
    ROUTINES(Z, , Zdotc);
    const double two = 2, three = 3;
    const Formula hemm = [&](int i, int j) {
      return updated(sum(m, [&](int l) { return hermitian(a, i, l) * b(l, j); }), i, j);
    };
    const Formula herk = [&](int i, int j) {
      return i > j ? c(i, j) : two * sum(k, [&](int l) {
                                 return a(i, l) * std::conj(a(j, l));
                               }) + three * hermitian(c, i, j);
    };
    const auto half = [&](int i, int j) {
      return value(alpha) * sum(k, [&](int l) { return std::conj(a(l, i)) * b(l, j); });
    };
    const Formula her2k = [&](int i, int j) {
      return i > j ? c(i, j) : half(i, j) + std::conj(half(j, i)) + three * hermitian(c, i, j);
    };
    const Formula doubled = [&](int i, int j) { return two * c(i, j); };
    GIVES(m, n, 1, hemm,
          cublasZhemm(handle, CUBLAS_SIDE_LEFT, upper, m, n, &alpha, a.data, side, b.data, side, &beta,
                      c.data, side));
    GIVES(n, n, 1, herk, cublasZherk(handle, upper, N, n, k, &two, a.data, side, &three, c.data, side));
    GIVES(n, n, 1, her2k,
          cublasZher2k(handle, upper, H, n, k, &alpha, a.data, side, b.data, side, &three, c.data, side));
    GIVES(m, 1, 1, doubled, cublasZdscal(handle, m, &two, c.data, 1));
    double norm = 0;
    OK(cublasDznrm2(handle, m, a.data, 1, &norm));
    expect(norm == std::sqrt(sum(m, [&](int l) { return std::norm(a(l, 0)); }).real()), "cublasDznrm2");
  }
};

/// Its descriptors are in the program's own memory.
struct Light : Problem<float> {
  cublasLtMatmulDescOpaque_t operation{};

  template <class T>
  void set(cublasLtMatmulDescAttributes_t name, T given) {
    T read{};
    std::size_t bytes = 0;
    OK(cublasLtMatmulDescSetAttribute(&operation, name, &given, sizeof given));
    OK(cublasLtMatmulDescGetAttribute(&operation, name, &read, sizeof read, &bytes));
    expect(read == given && bytes == sizeof given, "an attribute that is read back");
  }

  /// Each is stored by columns with these sides, or else is its transpose, stored by rows.
  static cublasLtMatrixLayoutOpaque_t layout(int rows, int columns, bool is_transposed) {
    cublasLtMatrixLayoutOpaque_t made;
    const std::int32_t order = is_transposed ? CUBLASLT_ORDER_ROW : CUBLASLT_ORDER_COL, count = batches;
    const std::int64_t offset = stride;
    if (is_transposed) std::swap(rows, columns);
    OK(cublasLtMatrixLayoutInit(&made, CUDA_R_32F, rows, columns, side));
    OK(cublasLtMatrixLayoutSetAttribute(&made, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order));
    OK(cublasLtMatrixLayoutSetAttribute(&made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, sizeof count));
    OK(cublasLtMatrixLayoutSetAttribute(&made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &offset,
                                        sizeof offset));
    return made;
  }

  int multiply(float* x, cublasLtMatrixLayoutOpaque_t xs, float* y, cublasLtMatrixLayoutOpaque_t ys,
               cublasLtMatrixLayoutOpaque_t cs) {
    cublasLtHandle_t light = nullptr;
    cublasLtMatmulPreference_t preference = nullptr;
    cublasLtMatmulHeuristicResult_t choices[2] = {};
    int found = 0;
    OK(cublasLtCreate(&light));
    OK(cublasLtMatmulPreferenceCreate(&preference));
    OK(cublasLtMatmulAlgoGetHeuristic(light, &operation, &xs, &ys, &cs, &cs, preference, 2, choices, &found));
    expect(found == 1 && choices[0].state == 0 && choices[1].state != 0 && choices[0].workspaceSize == 0,
           "the heuristic");
    const int status = cublasLtMatmul(light, &operation, &alpha, x, &xs, y, &ys, &beta, c.data, &cs, c.data,
                                      &cs, &choices[0].algo, nullptr, 0, nullptr);
    OK(cublasLtMatmulPreferenceDestroy(preference));
    OK(cublasLtDestroy(light));
    return status;
  }

  void run() {
    OK(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    GIVES(m, n, 2, gemm,
          multiply(a.data, layout(k, m, true), b.data, layout(k, n, false), layout(m, n, false)));
    set(CUBLASLT_MATMUL_DESC_TRANSB, T_);
    GIVES(m, n, 2, gemm,
          multiply(b.data, layout(k, n, true), a.data, layout(k, m, true), layout(m, n, true)));
    set(CUBLASLT_MATMUL_DESC_TRANSA, T_);
    set(CUBLASLT_MATMUL_DESC_TRANSB, N);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, b.data);
    set(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, std::int64_t{side});
    const Formula layer = [&](int i, int j) { return std::max((gemm(i, j) + b(i, j / side)).real(), 0.0); };
    GIVES(m, n, 2, layer,
          multiply(a.data, layout(k, m, false), b.data, layout(k, n, false), layout(m, n, false)));
  }
};

}  // namespace

int main() {
  int version = 0;
  cublasMath_t mode = CUBLAS_DEFAULT_MATH;
  OK(cublasCreate(&handle));
  OK(cublasGetVersion(handle, &version));
  expect(version == CUBLAS_VERSION, "the version");
  expect(std::strcmp(cublasLtGetStatusName(CUBLAS_STATUS_NOT_SUPPORTED), "CUBLAS_STATUS_NOT_SUPPORTED") == 0,
         "a status");

  Halves().run();
  Singles().run();
  Doubles().run();
  ComplexSingles().run();
  ComplexDoubles().run();
  Mixed<__nv_bfloat16, float, float>().run(CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  Mixed<std::int8_t, float, float>().run(CUDA_R_8I, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  Mixed<std::int8_t, int, int>().run(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
  Light().run();

  OK(cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH));
  OK(cublasGetMathMode(handle, &mode));
  expect(mode == CUBLAS_TF32_TENSOR_OP_MATH, "the math mode");
  ComplexSingles().run();
  OK(cublasDestroy(handle));
  return failures;
}
