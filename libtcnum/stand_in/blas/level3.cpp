// Every routine as products on the unit. docs/guides/blas.md states these steps.
#include "stand_in/blas/level3.hpp"

#include <algorithm>
#include <cmath>

#include "c/gemm.hpp"
#include "stand_in/blas/block.hpp"
#include "support/float_environment.hpp"

namespace tcnum::detail::blas {
namespace {

template <class T>
class Emulator {
 public:
  Emulator(const Call& call, const BlasOptions& options)
      : call_(call),
        options_(options),
        alpha_(scalar(call.alpha)),
        beta_(scalar(call.beta)),
        c_(operand(call.c, call.ldc, call.rows(), call.n)) {}

  [[gnu::noinline]] Tally run() {
    if (c_.rows == 0 || c_.columns == 0) return {};
    if (alpha_ == T{} || call_.depth() == 0) {
      scale(beta_);
    } else if (call_.routine == Routine::gemm) {
      update(c_, alpha_, inspected(operand(call_.a, call_.lda, call_.m, call_.k, call_.trans_a), Side::a),
             inspected(operand(call_.b, call_.ldb, call_.k, call_.n, call_.trans_b), Side::b), beta_);
    } else if (call_.updates_a_triangle()) {
      update_triangle();
    } else if (call_.routine == Routine::trsm) {
      solve();
    } else {
      multiply_by_square();
    }
    return tally_;
  }

 private:
  static T scalar(std::complex<double> x) {
    if constexpr (is_complex<T>) {
      return T(x);
    } else {
      return static_cast<T>(x.real());
    }
  }

  /// A matrix that has these sides after `trans`. Only C is ever written.
  Block<T> operand(const void* data, Index leading, Index rows, Index columns, char trans = 'N') const {
    const bool by_columns = (call_.layout == 'C') != transposes(trans);
    return {static_cast<T*>(const_cast<void*>(data)),
            rows,
            columns,
            by_columns ? 1 : leading,
            by_columns ? leading : 1,
            conjugates(trans)};
  }

  /// Of a triangular A, once it is transposed.
  bool has_upper_a() const { return (call_.uplo == 'U') != transposes(call_.trans_a); }
  static bool is_in_triangle(bool is_upper, Index i, Index j) { return is_upper ? i <= j : i >= j; }
  bool is_written(Index i, Index j) const {
    return !call_.updates_a_triangle() || is_in_triangle(call_.uplo == 'U', i, j);
  }
  /// A Hermitian matrix's diagonal is real, whatever is stored there.
  T as_hermitian(T x, Index i, Index j) const { return call_.is_hermitian() && i == j ? T(std::real(x)) : x; }

  void scale(T factor) const {
    if (factor == T{1}) return;
    c_.for_each([&](Index i, Index j) {
      if (!is_written(i, j)) return;
      T& x = c_.stored(i, j);
      x = factor == T{} ? T{} : factor * (call_.updates_a_triangle() ? as_hermitian(x, i, j) : x);
    });
  }

  /// Settles what the operands' values decide, and counts it.
  tcnum_context::Product settled(tcnum_context::Product product, const auto& operands) {
    product = settle(std::move(product), operands);
    tally_.spoilt += find_spoilt_sums(product.unit, operands, product.schedule, product.execution);
    if (options_.follows_cublas)
      tally_.fixed_point.push_back(
          {product.mantissa_bits, !product.schedule.multiword, product.basis == Basis::assumed});
    return product;
  }

  /// Counts the numbers of an operand, and those that the unit cannot take. Returns the operand.
  Block<T> inspected(const Block<T>& x, Side side) {
    const OperandRange& range = side == Side::a ? options_.a_range : options_.b_range;
    const auto inspect = [&](double size) {
      ++tally_.operands;
      tally_.overflowed += size > range.largest && std::isfinite(size);
      tally_.flushed += size > 0 && size < range.least;
    };
    x.for_each([&](Index i, Index j) {
      inspect(std::abs(std::real(x.stored(i, j))));
      if (is_complex<T>) inspect(std::abs(std::imag(x.stored(i, j))));
    });
    return x;
  }

  /// C = alpha A B + beta C. With a beta of 0, C is not read.
  void update(const Block<T>& c, T alpha, const Block<T>& a, const Block<T>& b, T beta) {
    // Where the bits allow either way, a result is written fastest along its rows.
    const bool is_by_columns = options_.follows_cublas
                                   ? call_.layout == 'C'
                                   : options_.may_transpose && !is_complex<T> &&
                                         c.component().strides.row < c.component().strides.column;
    is_by_columns ? multiply(c.transposed(), alpha, b.transposed(), a.transposed(), beta)
                  : multiply(c, alpha, a, b, beta);
  }

  void multiply(const Block<T>& c, T alpha, const Block<T>& a, const Block<T>& b, T beta) {
    const tcnum_context& context = *options_.context;
    tcnum_context::Product product =
        as_blas_call(context.resolve(a.columns), context.request, std::real(alpha), std::real(beta));
    if constexpr (is_complex<T>) {
      Schedule& steps = product.schedule;
      steps.alpha_imag = alpha.imag();
      steps.beta_imag = beta.imag();
      steps.seed = context.next_seed(steps.seed);
      // cuBLAS stores by columns, so there its A is the B of a product by rows.
      if (call_.layout == 'C' && !options_.follows_cublas && !context.request.schedule.has("complex_terms"))
        steps.complex_terms = ComplexTerms::by_b;
      const ComplexOperands operands{a.parts(), b.parts(), c.parts()};
      settled(product, operands).matmul_into(c.parts(), operands, product.execution);
    } else {
      const Operands operands{a.component(), b.component(), c.component()};
      gemm(context, settled(std::move(product), operands), operands.a, operands.b, c.component());
    }
  }

  /// symm, hemm and trmm, on a full copy of the square matrix.
  void multiply_by_square() {
    const Index order = call_.depth();
    const Block<T> a = operand(call_.a, call_.lda, order, order);
    const bool is_triangular = call_.routine == Routine::trmm;
    const OwnBlock<T> full(order, order);
    full.for_each([&](Index i, Index j) {
      if (is_in_triangle(call_.uplo == 'U', i, j)) {
        full.stored(i, j) = i == j && call_.diag == 'U' ? T{1} : as_hermitian(a.stored(i, j), i, j);
      } else if (!is_triangular) {
        full.stored(i, j) = conjugate_if(call_.is_hermitian(), a.stored(j, i));
      }
    });
    const Block<T> square = (transposes(call_.trans_a) ? full.transposed() : Block<T>(full))
                                .conjugated(conjugates(call_.trans_a));
    if (is_triangular) return multiply_by_triangle(square);
    multiply_on_side(c_, square, operand(call_.b, call_.ldb, call_.m, call_.n), true);
  }

  void multiply_on_side(const Block<T>& c, const Block<T>& square, const Block<T>& other, bool inspects) {
    const auto& [a, b] = call_.side == 'L' ? std::pair(square, other) : std::pair(other, square);
    update(c, alpha_, inspects ? inspected(a, Side::a) : a, inspects ? inspected(b, Side::b) : b, beta_);
  }

  void multiply_by_triangle(const Block<T>& square) {
    const OwnBlock<T> b(c_.rows, c_.columns);
    c_.for_each([&](Index i, Index j) { b.stored(i, j) = c_.stored(i, j); });
    multiply_on_side(c_, square, b, true);
    // A NaN may be the other triangle's zero times an infinity, so its line is made again without those
    // zeros.
    const bool is_left = call_.side == 'L';
    const auto part = [&](const Block<T>& x, Index first, Index lines, Index from, Index length) {
      return is_left ? x.part(first, from, lines, length) : x.part(from, first, length, lines);
    };
    const Index across = is_left ? c_.columns : c_.rows;
    for (Index n = 0; n < square.rows; ++n) {
      const Block<T> line = part(c_, n, 1, 0, across);
      const auto is_nan = [&](Index i, Index j) { return line.stored(i, j) != line.stored(i, j); };
      bool has_nan = false;
      line.for_each([&](Index i, Index j) { has_nan = has_nan || is_nan(i, j); });
      if (!has_nan) continue;
      const auto [first, length] =
          has_upper_a() == is_left ? std::pair(n, square.rows - n) : std::pair(Index{0}, n + 1);
      const OwnBlock<T> again(line.rows, line.columns);
      multiply_on_side(again, part(square, n, 1, first, length), part(b, first, length, 0, across), false);
      line.for_each([&](Index i, Index j) {
        if (is_nan(i, j)) line.stored(i, j) = again.stored(i, j);
      });
    }
  }

  /// gemmt and the updates of rank k and 2k, a band of columns at a time so that little of the other triangle
  /// is computed.
  void update_triangle() {
    constexpr Index band = 256;
    const Index n = call_.n;
    const Index k = call_.k;
    const bool is_hermitian = call_.is_hermitian();
    const Block<T> a = inspected(operand(call_.a, call_.lda, n, k, call_.trans_a), Side::a);
    const Block<T> b = inspected(call_.routine == Routine::gemmt
                                     ? operand(call_.b, call_.ldb, k, n, call_.trans_b).transposed()
                                 : call_.is_of_rank_2k() ? operand(call_.b, call_.ldb, n, k, call_.trans_a)
                                                         : a,
                                 Side::b);
    for (Index left = 0; left < n; left += band) {
      const Index width = std::min(band, n - left);
      const Index top = call_.uplo == 'U' ? 0 : left;
      const Index height = call_.uplo == 'U' ? left + width : n - left;
      const Block<T> c = c_.part(top, left, height, width);
      const OwnBlock<T> sums(height, width);
      c.for_each([&](Index i, Index j) {
        if (beta_ != T{} && is_written(top + i, left + j))
          sums.stored(i, j) = as_hermitian(c.stored(i, j), top + i, left + j);
      });
      const auto add = [&](T alpha, const Block<T>& x, const Block<T>& y, T beta) {
        update(sums, alpha, x.part(top, 0, height, k),
               y.part(left, 0, width, k).transposed().conjugated(is_hermitian), beta);
      };
      add(alpha_, a, b, beta_);
      if (call_.is_of_rank_2k()) add(conjugate_if(is_hermitian, alpha_), b, a, 1);
      c.for_each([&](Index i, Index j) {
        if (is_written(top + i, left + j))
          c.stored(i, j) = as_hermitian(sums.stored(i, j), top + i, left + j);
      });
    }
  }

  void solve() {
    scale(alpha_);
    const Block<T> a = operand(call_.a, call_.lda, call_.depth(), call_.depth(), call_.trans_a);
    call_.side == 'L' ? solve_by_halves(a, has_upper_a(), c_)
                      : solve_by_halves(a.transposed(), !has_upper_a(), c_.transposed());
  }

  /// Replaces B by the X of A X = B. The unit takes one half's solution away from the other half.
  void solve_by_halves(const Block<T>& a, bool is_upper, const Block<T>& b) {
    const Index half = a.rows / 2;
    if (half < std::max<Index>(options_.min_size, 1)) return substitute(a, is_upper, b);
    const Index rest = a.rows - half;
    const Index first = is_upper ? rest : 0;
    const Index second = is_upper ? 0 : half;
    const Block<T> solved = b.part(first, 0, half, b.columns);
    const Block<T> open = b.part(second, 0, rest, b.columns);
    solve_by_halves(a.part(first, first, half, half), is_upper, solved);
    update(open, -1, inspected(a.part(second, first, rest, half), Side::a), inspected(solved, Side::b), 1);
    solve_by_halves(a.part(second, second, rest, rest), is_upper, open);
  }

  /// In ordinary arithmetic, on a few columns at a time so that its inner loops are vectorised.
  void substitute(const Block<T>& a, bool is_upper, const Block<T>& b) {
    constexpr Index band = 64;
    const Index n = a.rows;
    const auto place = [&](Index step) { return is_upper ? n - 1 - step : step; };
    std::vector<T> rows(n * band);
    for (Index left = 0; left < b.columns; left += band) {
      const Index width = std::min(band, b.columns - left);
      for (Index step = 0; step < n; ++step) {
        const Index i = place(step);
        T* const x = &rows[step * band];
        for (Index j = 0; j < width; ++j) x[j] = b.stored(i, left + j);
        for (Index earlier = 0; earlier < step; ++earlier) {
          const T factor = a.value(i, place(earlier));
          for (Index j = 0; j < width; ++j) x[j] -= factor * rows[earlier * band + j];
        }
        for (Index j = 0; j < width && call_.diag == 'N'; ++j) x[j] /= a.value(i, i);
        for (Index j = 0; j < width; ++j) b.stored(i, left + j) = x[j];
      }
    }
    tally_.ordinary_operations +=
        static_cast<std::uint64_t>(n * (n - 1) / 2 * b.columns * (is_complex<T> ? 4 : 1));
  }

  const Call& call_;
  const BlasOptions& options_;
  T alpha_;
  T beta_;
  Block<T> c_;
  Tally tally_;
};

}  // namespace

Tally emulate(const Call& call, const BlasOptions& options) {
  const FloatEnvironment environment;
  switch (call.type) {
    case 'S': return Emulator<float>(call, options).run();
    case 'D': return Emulator<double>(call, options).run();
    case 'C': return Emulator<std::complex<float>>(call, options).run();
    default: return Emulator<std::complex<double>>(call, options).run();
  }
}

}  // namespace tcnum::detail::blas
