// cuBLAS's own functions for products.
#include "stand_in/cublas/product.hpp"

namespace tcnum::detail::cublas {
namespace {

enum class Batching : std::uint8_t { strided, listed };

struct GemmMatrix {
  const void* data;
  DataType type;
  Index leading;
  Index stride = 0;
};

struct Gemm {
  Op a_op, b_op;
  Index m, n, k;
  const void* alpha;
  GemmMatrix a, b;
  const void* beta;
  GemmMatrix c;
  Compute compute;
  int algorithm = default_algorithm;
  Index batches = 1;
  Batching batching = Batching::strided;
};

Arithmetic arithmetic_of(const Handle& handle, const Gemm& call) {
  Precision precision{call.compute, handle.math_mode, handle.emulation};
  // These algorithms allow what the math mode of the same name does.
  const bool is_for_tensors = call.algorithm >= default_tensor_algorithm && call.algorithm <= 115;
  if (is_for_tensors && (precision.math_mode & math::kind_mask) == math::usual)
    precision.math_mode |= math::tensor_op;
  Arithmetic made = choose_arithmetic(precision, call.a.type, call.b.type, call.c.type);
  doubt_settings(handle, made);
  if (call.algorithm != default_algorithm && call.algorithm != default_tensor_algorithm)
    made.doubts.push_back(
        concat("the algorithm ", call.algorithm, " is taken to give the kernel of the default one"));
  return made;
}

Status gemm(const char* symbol, Handle* given, const Gemm& call) {
  return serve_work(symbol, [&] {
    const Handle& handle = handle_at(given);
    const auto stored = [&](const GemmMatrix& x, Index rows, Index columns, Op op) {
      return Stored{x.data,       x.type,    rows,
                    columns,      x.leading, op,
                    call.batches, x.stride,  call.batching == Batching::listed};
    };
    const Stored c = stored(call.c, call.m, call.n, Op::none);
    Product product{stored(call.a, call.m, call.k, call.a_op), stored(call.b, call.k, call.n, call.b_op), c,
                    c};
    product.validate();
    // Only cublasLt has these.
    require(facts_of(call.c.type).bits() > 8 &&
                (facts_of(call.a.type).bits() > 8 || call.a.type == DataType::r8i),
            Status::not_supported);
    Arithmetic arithmetic = arithmetic_of(handle, call);
    if (c.is_empty()) return;
    const DataType factors = factor_type(call.compute, call.c.type);
    product.alpha = read_scalar("alpha", call.alpha, factors, handle.pointer_mode);
    product.beta = read_scalar("beta", call.beta, factors, handle.pointer_mode);
    product.check_reach();
    multiply(std::move(product), std::move(arithmetic));
  });
}

}  // namespace

#define TCNUM_GEMM_HEAD(Int) Handle *handle, Op a_op, Op b_op, Int m, Int n, Int k, const void *alpha

#define TCNUM_TYPED_GEMMS(Int, width, Letter, version, type)                                                 \
  TCNUM_ENTRY Status cublas##Letter##gemm##version##width(TCNUM_GEMM_HEAD(Int), const void* a, Int lda,      \
                                                          const void* b, Int ldb, const void* beta, void* c, \
                                                          Int ldc) {                                         \
    return gemm(__func__, handle,                                                                            \
                {a_op,                                                                                       \
                 b_op,                                                                                       \
                 m,                                                                                          \
                 n,                                                                                          \
                 k,                                                                                          \
                 alpha,                                                                                      \
                 {a, type, lda},                                                                             \
                 {b, type, ldb},                                                                             \
                 beta,                                                                                       \
                 {c, type, ldc},                                                                             \
                 usual_compute(type)});                                                                      \
  }                                                                                                          \
  TCNUM_ENTRY Status cublas##Letter##gemmBatched##width(TCNUM_GEMM_HEAD(Int), const void* a, Int lda,        \
                                                        const void* b, Int ldb, const void* beta, void* c,   \
                                                        Int ldc, Int batches) {                              \
    return gemm(__func__, handle,                                                                            \
                {a_op,                                                                                       \
                 b_op,                                                                                       \
                 m,                                                                                          \
                 n,                                                                                          \
                 k,                                                                                          \
                 alpha,                                                                                      \
                 {a, type, lda},                                                                             \
                 {b, type, ldb},                                                                             \
                 beta,                                                                                       \
                 {c, type, ldc},                                                                             \
                 usual_compute(type),                                                                        \
                 default_algorithm,                                                                          \
                 batches,                                                                                    \
                 Batching::listed});                                                                         \
  }                                                                                                          \
  TCNUM_ENTRY Status cublas##Letter##gemmStridedBatched##width(                                              \
      TCNUM_GEMM_HEAD(Int), const void* a, Int lda, Index a_stride, const void* b, Int ldb, Index b_stride,  \
      const void* beta, void* c, Int ldc, Index c_stride, Int batches) {                                     \
    return gemm(__func__, handle,                                                                            \
                {a_op,                                                                                       \
                 b_op,                                                                                       \
                 m,                                                                                          \
                 n,                                                                                          \
                 k,                                                                                          \
                 alpha,                                                                                      \
                 {a, type, lda, a_stride},                                                                   \
                 {b, type, ldb, b_stride},                                                                   \
                 beta,                                                                                       \
                 {c, type, ldc, c_stride},                                                                   \
                 usual_compute(type),                                                                        \
                 default_algorithm,                                                                          \
                 batches});                                                                                  \
  }

TCNUM_BOTH_WIDTHS(TCNUM_TYPED_GEMMS, H, , DataType::r16f)
TCNUM_BOTH_WIDTHS(TCNUM_TYPED_GEMMS, S, _v2, DataType::r32f)
TCNUM_BOTH_WIDTHS(TCNUM_TYPED_GEMMS, D, _v2, DataType::r64f)
TCNUM_BOTH_WIDTHS(TCNUM_TYPED_GEMMS, C, _v2, DataType::c32f)
TCNUM_BOTH_WIDTHS(TCNUM_TYPED_GEMMS, Z, _v2, DataType::c64f)

#define TCNUM_GEMM_IN_F32(Int, width, Letter)                                                             \
  TCNUM_ENTRY Status cublas##Letter##gemmEx##width(TCNUM_GEMM_HEAD(Int), const void* a, DataType a_type,  \
                                                   Int lda, const void* b, DataType b_type, Int ldb,      \
                                                   const void* beta, void* c, DataType c_type, Int ldc) { \
    return gemm(__func__, handle,                                                                         \
                {a_op,                                                                                    \
                 b_op,                                                                                    \
                 m,                                                                                       \
                 n,                                                                                       \
                 k,                                                                                       \
                 alpha,                                                                                   \
                 {a, a_type, lda},                                                                        \
                 {b, b_type, ldb},                                                                        \
                 beta,                                                                                    \
                 {c, c_type, ldc},                                                                        \
                 Compute::in_32f});                                                                       \
  }

TCNUM_BOTH_WIDTHS(TCNUM_GEMM_IN_F32, S)
TCNUM_BOTH_WIDTHS(TCNUM_GEMM_IN_F32, C)

#define TCNUM_GENERAL_GEMMS(Int, width, ...)                                                                 \
  TCNUM_ENTRY Status cublasGemmEx##width(TCNUM_GEMM_HEAD(Int), const void* a, DataType a_type, Int lda,      \
                                         const void* b, DataType b_type, Int ldb, const void* beta, void* c, \
                                         DataType c_type, Int ldc, Compute compute, int algorithm) {         \
    return gemm(__func__, handle,                                                                            \
                {a_op,                                                                                       \
                 b_op,                                                                                       \
                 m,                                                                                          \
                 n,                                                                                          \
                 k,                                                                                          \
                 alpha,                                                                                      \
                 {a, a_type, lda},                                                                           \
                 {b, b_type, ldb},                                                                           \
                 beta,                                                                                       \
                 {c, c_type, ldc},                                                                           \
                 compute,                                                                                    \
                 algorithm});                                                                                \
  }                                                                                                          \
  TCNUM_ENTRY Status cublasGemmBatchedEx##width(TCNUM_GEMM_HEAD(Int), const void* a, DataType a_type,        \
                                                Int lda, const void* b, DataType b_type, Int ldb,            \
                                                const void* beta, void* c, DataType c_type, Int ldc,         \
                                                Int batches, Compute compute, int algorithm) {               \
    return gemm(__func__, handle,                                                                            \
                {a_op,                                                                                       \
                 b_op,                                                                                       \
                 m,                                                                                          \
                 n,                                                                                          \
                 k,                                                                                          \
                 alpha,                                                                                      \
                 {a, a_type, lda},                                                                           \
                 {b, b_type, ldb},                                                                           \
                 beta,                                                                                       \
                 {c, c_type, ldc},                                                                           \
                 compute,                                                                                    \
                 algorithm,                                                                                  \
                 batches,                                                                                    \
                 Batching::listed});                                                                         \
  }                                                                                                          \
  TCNUM_ENTRY Status cublasGemmStridedBatchedEx##width(                                                      \
      TCNUM_GEMM_HEAD(Int), const void* a, DataType a_type, Int lda, Index a_stride, const void* b,          \
      DataType b_type, Int ldb, Index b_stride, const void* beta, void* c, DataType c_type, Int ldc,         \
      Index c_stride, Int batches, Compute compute, int algorithm) {                                         \
    return gemm(__func__, handle,                                                                            \
                {a_op,                                                                                       \
                 b_op,                                                                                       \
                 m,                                                                                          \
                 n,                                                                                          \
                 k,                                                                                          \
                 alpha,                                                                                      \
                 {a, a_type, lda, a_stride},                                                                 \
                 {b, b_type, ldb, b_stride},                                                                 \
                 beta,                                                                                       \
                 {c, c_type, ldc, c_stride},                                                                 \
                 compute,                                                                                    \
                 algorithm,                                                                                  \
                 batches});                                                                                  \
  }

TCNUM_BOTH_WIDTHS(TCNUM_GENERAL_GEMMS, )

}  // namespace tcnum::detail::cublas
