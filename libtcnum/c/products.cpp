#include "c/gemm.hpp"
#include "format/arithmetic.hpp"
#include "plan/bind.hpp"
#include "support/float_environment.hpp"

namespace tcnum::detail {
namespace {

/// A BLAS matrix, as the rows x columns that it is after `trans`.
template <class Real>
auto blas_view(const char* name, Real* data, int layout, int trans, int rows, int columns, int leading) {
  if (trans < TCNUM_NO_TRANS || trans > TCNUM_CONJ_NO_TRANS) {
    fail("trans_", name, " is ", trans,
         "; it must be TCNUM_NO_TRANS, TCNUM_TRANS, or the conjugate of either");
  }
  const bool by_rows =
      (layout == TCNUM_ROW_MAJOR) == (trans == TCNUM_NO_TRANS || trans == TCNUM_CONJ_NO_TRANS);
  const int least = by_rows ? columns : rows;
  if (leading < least) fail("ld", name, " is ", leading, "; it must be at least ", least);
  auto matrix = view(data, rows, columns);
  matrix.strides = by_rows ? Strides{0, leading, 1} : Strides{0, 1, leading};
  return matrix;
}

/// Unlike a cast, this cannot be disturbed by a caller's flush-to-zero.
template <class Real>
double widened(const Real& x) {
  return view(&x, 1, 1).value({});
}

/// All that BLAS does when there is no product.
template <class Real>
void scale_by_beta(const MutableMatrixView& c, Real beta) {
  check_destination(c, c.shape, c.format);
  record_notes({});
  const FloatEnvironment environment;
  if (beta == 1) return;
  for_each_position(c.shape, [&](const Position& at) {
    Real& x = *static_cast<Real*>(c.address(at));
    x = beta == 0 ? 0 : beta * x;
  });
}

template <class Real>
tcnum_status blas_gemm(const tcnum_context* context, int layout, int trans_a, int trans_b, int m, int n,
                       int k, Real alpha, const Real* a, int lda, const Real* b, int ldb, Real beta, Real* c,
                       int ldc) {
  return with_status([&] {
    const tcnum_context& own = *required(context, "context");
    if (layout != TCNUM_ROW_MAJOR && layout != TCNUM_COL_MAJOR)
      fail("layout is ", layout, "; it must be TCNUM_ROW_MAJOR or TCNUM_COL_MAJOR");
    if (m < 0 || n < 0 || k < 0) fail("m, n and k are ", m, ", ", n, " and ", k, "; none may be negative");
    MutableMatrixView result = blas_view("c", c, layout, TCNUM_NO_TRANS, m, n, ldc);
    Operands operands{blas_view("a", a, layout, trans_a, m, k, lda),
                      blas_view("b", b, layout, trans_b, k, n, ldb), result};
    if (k == 0 || number_of(widened(alpha)).is_zero()) return scale_by_beta(result, beta);
    LibraryCall call = call_of(operands);
    call.out = result.format;
    call.alpha = widened(alpha);
    call.beta = widened(beta);
    tcnum_context::Product product =
        as_blas_call(own.resolve(operands, call), own.request, call.alpha, call.beta);
    if (own.request.schedule.has("alpha") || own.request.schedule.has("beta"))
      product.notes.push_back(
          {"alpha", "--alpha", "and beta of the schedule have no effect here, where they are arguments"});
    // The order of cuBLAS's emulation is stated for a result that is stored by rows.
    if (product.emulation && layout == TCNUM_COL_MAJOR) {
      result = result.transposed();
      operands = {operands.b.transposed(), operands.a.transposed(), result};
    }
    product = settle(std::move(product), operands);
    record_product(product, operands, result.format);
    gemm(own, std::move(product), operands.a, operands.b, result);
  });
}

}  // namespace

}  // namespace tcnum::detail

using namespace tcnum;
using namespace tcnum::detail;

tcnum_status tcnum_sgemm(const tcnum_context* context, int layout, int trans_a, int trans_b, int m, int n,
                         int k, float alpha, const float* a, int lda, const float* b, int ldb, float beta,
                         float* c, int ldc) {
  return blas_gemm(context, layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

tcnum_status tcnum_dgemm(const tcnum_context* context, int layout, int trans_a, int trans_b, int m, int n,
                         int k, double alpha, const double* a, int lda, const double* b, int ldb, double beta,
                         double* c, int ldc) {
  return blas_gemm(context, layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

tcnum_status tcnum_matmul(const tcnum_context* context, const tcnum_operands* operands,
                          const tcnum_matrix* d) {
  return with_status([&] {
    const tcnum_context& own = *required(context, "context");
    const Operands views = operands_from_c(operands);
    tcnum_context::Product product = settle(own.resolve(views), views);
    const MutableMatrixView result = view_from_c(*required(d, "d"));
    record_product(product, views, result.format);
    product.schedule.seed = own.next_seed(product.schedule.seed);
    product.matmul_into(result, views, product.execution);
  });
}

tcnum_status tcnum_result_format(const tcnum_context* context, const char** format) {
  thread_local std::string name;
  return with_status([&] {
    name = to_string(required(context, "context")->resolve(0).out);
    *required(format, "format") = name.c_str();
  });
}

tcnum_status tcnum_dot(const tcnum_context* context, int64_t k, const uint64_t* a, const uint64_t* b,
                       uint64_t c, uint64_t* d) {
  return with_status([&] {
    const tcnum_context& own = *required(context, "context");
    if (k < 0) fail("k is ", k, "; it must not be negative");
    const auto codes = [&](const uint64_t* first, const char* name) {
      return std::span(k == 0 ? first : required(first, name), static_cast<std::size_t>(k));
    };
    const tcnum_context::Product product = own.resolve(k);
    *required(d, "d") = dot(product.unit, codes(a, "a"), codes(b, "b"), c);
    record_note(product.schedule == Schedule{} ? "" : "the schedule has no effect on tcnum_dot");
  });
}
