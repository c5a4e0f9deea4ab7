// The commonest routines of levels 1 and 2, and geam.
#include <cmath>

#include "stand_in/blas/block.hpp"
#include "stand_in/cublas/product.hpp"

namespace tcnum::detail::cublas {
namespace {

using blas::Block;
using blas::is_complex;
using blas::OwnBlock;
using blas::RealOf;

template <class T>
constexpr DataType data_type = sizeof(RealOf<T>) == 4 ? (is_complex<T> ? DataType::c32f : DataType::r32f)
                                                      : (is_complex<T> ? DataType::c64f : DataType::r64f);

template <class T>
T factor_at(const Handle& handle, std::string_view name, const void* place) {
  const std::complex<double> value = read_scalar(name, place, data_type<T>, handle.pointer_mode);
  if constexpr (is_complex<T>) {
    return T(value);
  } else {
    return static_cast<T>(value.real());
  }
}

template <class T>
Block<T> block_of(std::string_view name, const Stored& x) {
  x.check_reach(name);
  const Block<T> plain{reinterpret_cast<T*>(x.start(0)), x.stored_rows(), x.stored_columns(), 1, x.leading};
  return x.op == Op::none ? plain : plain.transposed().conjugated(x.op == Op::adjoint);
}

/// As one row. A negative step starts from the other end.
template <class T>
Block<T> vector_at(std::string_view name, const T* data, Index n, Index step) {
  n = std::max<Index>(n, 0);
  Block<T> x = block_of<T>(name, {data, data_type<T>, 1, n, std::abs(step)});
  if (step < 0 && n > 0) x.data = &x.stored(0, n - 1);
  x.column_stride = step;
  return x;
}

/// A GPU has one NaN in f32. In f64 the host's own must not show.
template <class R>
R as_on_a_gpu(R x) {
  if constexpr (sizeof x == 4) return std::isnan(x) ? std::bit_cast<float>(0x7FFFFFFFU) : x;
  return x;
}

template <class T>
T times(T x, T y) {
  if constexpr (is_complex<T>) {
    return {as_on_a_gpu(std::fma(x.real(), y.real(), -x.imag() * y.imag())),
            as_on_a_gpu(std::fma(x.real(), y.imag(), x.imag() * y.real()))};
  } else {
    return as_on_a_gpu(x * y);
  }
}

template <class T>
T times_plus(T x, T y, T z) {
  if constexpr (is_complex<T>) {
    return {as_on_a_gpu(std::fma(-x.imag(), y.imag(), std::fma(x.real(), y.real(), z.real()))),
            as_on_a_gpu(std::fma(x.imag(), y.real(), std::fma(x.real(), y.imag(), z.imag())))};
  } else {
    return as_on_a_gpu(std::fma(x, y, z));
  }
}

/// Its products are exact, so it does not matter whether they are fused.
template <class T>
bool is_sign(T factor) {
  return !is_complex<T> && std::abs(factor) == 1;
}

template <class T>
void assign(const Block<T>& to, const Block<T>& from) {
  to.for_each([&](Index i, Index j) { to.stored(i, j) = from.value(i, j); });
}

template <class T>
void exchange(const Block<T>& x, const Block<T>& y) {
  x.for_each([&](Index i, Index j) { std::swap(x.stored(i, j), y.stored(i, j)); });
}

template <class T, class Factor>
void scale(const char* symbol, Factor alpha, const Block<T>& x) {
  if (is_complex<Factor> || alpha == Factor{}) assume_steps_of(symbol);
  x.for_each([&](Index i, Index j) {
    T& each = x.stored(i, j);
    if constexpr (std::is_same_v<T, Factor>) {
      each = times(alpha, each);
    } else {
      each = {times(alpha, each.real()), times(alpha, each.imag())};
    }
  });
}

template <class T>
void add_multiple(const char* symbol, T alpha, const Block<T>& x, const Block<T>& y) {
  if (!is_sign(alpha)) assume_steps_of(symbol);
  if (alpha == T{}) return;
  y.for_each([&](Index i, Index j) { y.stored(i, j) = times_plus(alpha, x.value(i, j), y.value(i, j)); });
}

template <class T>
void add_matrices(const char* symbol, T alpha, const Stored& a, T beta, const Stored& b, const Stored& c) {
  for (const Stored* each : {&a, &b, &c}) each->validate();
  for (const Stored* each : {&a, &b})
    require(each->data != c.data || (each->op == Op::none && each->leading == c.leading));
  const bool has_a = alpha != T{}, has_b = beta != T{};
  const Block<T> x = has_a ? block_of<T>("A", a) : Block<T>{};
  const Block<T> y = has_b ? block_of<T>("B", b) : Block<T>{};
  const Block<T> sum = block_of<T>("C", c);
  if (!is_sign(alpha) || !is_sign(beta)) assume_steps_of(symbol);
  sum.for_each([&](Index i, Index j) {
    const T second = has_b ? times(beta, y.value(i, j)) : T{};
    sum.stored(i, j) = !has_a  ? second
                       : has_b ? times_plus(alpha, x.value(i, j), second)
                               : times(alpha, x.value(i, j));
  });
}

/// In f64, and scaled by a power of two so that no square overflows.
template <class T>
double norm(const char* symbol, const Block<T>& x) {
  assume_steps_of(symbol);
  const auto each_part = [&](const auto& action) {
    x.for_each([&](Index i, Index j) {
      action(std::real(x.stored(i, j)));
      action(std::imag(x.stored(i, j)));
    });
  };
  double largest = 0;
  each_part([&](double part) { largest = std::fmax(largest, std::abs(part)); });
  const int exponent = largest > 0 && std::isfinite(largest) ? std::ilogb(largest) : 0;
  double sum = 0;
  each_part([&](double part) {
    const double scaled = std::ldexp(part, -exponent);
    sum = std::fma(scaled, scaled, sum);
  });
  return std::ldexp(std::sqrt(sum), exponent);
}

/// y = alpha A x + beta y, in the order of the gemm with one column. Only y need not be the GPU's.
template <class T>
void multiply_vector(const char* symbol, T alpha, const Stored& a, const Block<T>& x, T beta,
                     const Block<T>& y) {
  const DataType type = data_type<T>;
  const OwnBlock<T> dense_x(1, x.columns), dense_y(1, y.columns);
  assign<T>(dense_x, x);
  if (beta != T{}) assign<T>(dense_y, y);
  const Stored result{dense_y.data, type, y.columns, 1, y.columns};
  Arithmetic arithmetic = choose_arithmetic({usual_compute(type)}, type, type, type);
  arithmetic.doubts = {concat(routine_of(symbol), " is taken to sum as the gemm with one column does")};
  arithmetic.request.schedule = {};
  arithmetic.emulates_fp64 = false;
  Product product{a, {dense_x.data, type, x.columns, 1, x.columns}, result, result, alpha, beta};
  product.alignment = a.alignment();
  multiply(std::move(product), std::move(arithmetic));
  assign<T>(y, dense_y);
}

template <class T>
void dot(const char* symbol, const Handle& handle, const Block<T>& x, const Block<T>& y, void* place) {
  const OwnBlock<T> row(1, x.columns), sum(1, 1);
  assign<T>(row, x);
  if (x.columns > 0) multiply_vector<T>(symbol, 1, {row.data, data_type<T>, 1, x.columns, 1}, y, 0, sum);
  write_scalar(place, data_type<T>, handle.pointer_mode, sum.stored(0, 0));
}

template <class T>
void gemv(const char* symbol, T alpha, Stored a, const T* x, Index x_step, T beta, T* y, Index y_step) {
  if (a.op != Op::none) std::swap(a.rows, a.columns);
  a.validate();
  require(x_step != 0 && y_step != 0);
  if (a.is_empty()) return;
  a.check_reach("A");
  multiply_vector(symbol, alpha, a, vector_at("x", x, a.columns, x_step), beta,
                  vector_at("y", y, a.rows, y_step));
}

}  // namespace

/// The body has `handle` and `symbol`.
#define TCNUM_ROUTINE(name, parameters, ...)                    \
  TCNUM_ENTRY Status cublas##name parameters {                  \
    return serve_work(__func__, [&, symbol = __func__] {        \
      [[maybe_unused]] const Handle& handle = handle_at(given); \
      (void)symbol;                                             \
      __VA_ARGS__;                                              \
    });                                                         \
  }

// Like the BLAS's, scal and nrm2 take a step that is not positive for an empty vector.
#define TCNUM_SCAL(Int, width, name, T, Factor)                                     \
  TCNUM_ROUTINE(                                                                    \
      name##_v2##width, (Handle * given, Int n, const void* alpha, T* x, Int step), \
      scale(symbol, factor_at<Factor>(handle, "alpha", alpha), vector_at("x", x, step > 0 ? n : 0, step)))

#define TCNUM_DOT(Int, width, name, T, conjugates)                                                     \
  TCNUM_ROUTINE(name##_v2##width,                                                                      \
                (Handle * given, Int n, const T* x, Int x_step, const T* y, Int y_step, void* result), \
                dot(symbol, handle, vector_at("x", x, n, x_step).conjugated(conjugates),               \
                    vector_at("y", y, n, y_step), result))

#define TCNUM_VECTOR_ROUTINES(Int, width, Letter, T, norm_name, dot_name)                                  \
  TCNUM_SCAL(Int, width, Letter##scal, T, T)                                                               \
  TCNUM_DOT(Int, width, dot_name, T, false)                                                                \
  TCNUM_ROUTINE(Letter##copy_v2##width, (Handle * given, Int n, const T* x, Int x_step, T* y, Int y_step), \
                assign(vector_at("y", y, n, y_step), vector_at("x", x, n, x_step)))                        \
  TCNUM_ROUTINE(Letter##swap_v2##width, (Handle * given, Int n, T * x, Int x_step, T * y, Int y_step),     \
                exchange(vector_at("x", x, n, x_step), vector_at("y", y, n, y_step)))                      \
  TCNUM_ROUTINE(Letter##axpy_v2##width,                                                                    \
                (Handle * given, Int n, const void* alpha, const T* x, Int x_step, T* y, Int y_step),      \
                add_multiple(symbol, factor_at<T>(handle, "alpha", alpha), vector_at("x", x, n, x_step),   \
                             vector_at("y", y, n, y_step)))                                                \
  TCNUM_ROUTINE(norm_name##_v2##width, (Handle * given, Int n, const T* x, Int step, void* result),        \
                write_scalar(result, data_type<RealOf<T>>, handle.pointer_mode,                            \
                             norm(symbol, vector_at("x", x, step > 0 ? n : 0, step))))                     \
  TCNUM_ROUTINE(Letter##gemv_v2##width,                                                                    \
                (Handle * given, Op op, Int m, Int n, const void* alpha, const T* a, Int lda, const T* x,  \
                 Int x_step, const void* beta, T* y, Int y_step),                                          \
                gemv(symbol, factor_at<T>(handle, "alpha", alpha), {a, data_type<T>, m, n, lda, op}, x,    \
                     x_step, factor_at<T>(handle, "beta", beta), y, y_step))                               \
  TCNUM_ROUTINE(Letter##geam##width,                                                                       \
                (Handle * given, Op a_op, Op b_op, Int m, Int n, const void* alpha, const T* a, Int lda,   \
                 const void* beta, const T* b, Int ldb, T* c, Int ldc),                                    \
                add_matrices(symbol, factor_at<T>(handle, "alpha", alpha),                                 \
                             {a, data_type<T>, m, n, lda, a_op}, factor_at<T>(handle, "beta", beta),       \
                             {b, data_type<T>, m, n, ldb, b_op}, {c, data_type<T>, m, n, ldc}))

TCNUM_BOTH_WIDTHS(TCNUM_VECTOR_ROUTINES, S, float, Snrm2, Sdot)
TCNUM_BOTH_WIDTHS(TCNUM_VECTOR_ROUTINES, D, double, Dnrm2, Ddot)
TCNUM_BOTH_WIDTHS(TCNUM_VECTOR_ROUTINES, C, std::complex<float>, Scnrm2, Cdotu)
TCNUM_BOTH_WIDTHS(TCNUM_VECTOR_ROUTINES, Z, std::complex<double>, Dznrm2, Zdotu)
TCNUM_BOTH_WIDTHS(TCNUM_DOT, Cdotc, std::complex<float>, true)
TCNUM_BOTH_WIDTHS(TCNUM_DOT, Zdotc, std::complex<double>, true)
TCNUM_BOTH_WIDTHS(TCNUM_SCAL, Csscal, std::complex<float>, float)
TCNUM_BOTH_WIDTHS(TCNUM_SCAL, Zdscal, std::complex<double>, double)

}  // namespace tcnum::detail::cublas
