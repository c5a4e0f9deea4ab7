// Each row of A and column of B is put on a fixed-point grid of its own and cut into digits, as many as its
// range needs. The digits are short enough that doubles multiply and add them without error (after Ozaki,
// Ogita, Oishi and Rump), so the cubic work is a plain product of doubles.
#include "check/exact/exact_product.hpp"

#include <array>
#include <cmath>

#include "format/arithmetic.hpp"
#include "plan/complex.hpp"
#include "plan/tiles.hpp"
#include "support/text.hpp"
#include "support/workers.hpp"

namespace tcnum::detail {
namespace {

constexpr int digit_bits = 22;
constexpr Index chunk_length = 512;
static_assert(chunk_length << 2 * digit_bits <= Index{1} << 53, "a chunk's sum must be exact in a double");

/// An output is gathered in 128-bit limbs, each for this many consecutive weights. That leaves room for the
/// carries of the longest product.
constexpr int digits_per_limb = 3;
constexpr Index longest_exact_k = Index{1} << 30;

constexpr Shape exact_tile{1, 128, 128};

Number read_source(const Source& source, const Position& at, Against baseline) {
  return baseline == Against::given ? unpack(source.view.format, source.view.code(at))
                                    : unpack(source.format, source.code(at));
}

/// A non-zero finite number, with an odd significand.
Number without_trailing_zeros(const Number& x) {
  const auto low = static_cast<std::uint64_t>(x.significand);
  const int zeros = low != 0 ? std::countr_zero(low)
                             : 64 + std::countr_zero(static_cast<std::uint64_t>(x.significand >> 64));
  return finite(x.negative, x.significand >> zeros, x.exponent + zeros);
}

/// a xor b is a (not b) + (not a) b, which makes each line twice as long.
Index line_length(const Problem& problem) {
  return problem.model().multiplication.exclusive_or ? 2 * problem.k : problem.k;
}

/// A row of A or a column of B, with its scales multiplied in.
class Line {
 public:
  Line(const Problem& problem, Against baseline, Side side, Index batch, Index index)
      : problem_(problem), baseline_(baseline), in_a_(side == Side::a), batch_(batch), index_(index) {}

  /// Nothing where a sparse A stores nothing.
  std::optional<Number> at(Index k) const {
    const Inputs& inputs = problem_.inputs;
    const bool inverts = inputs.unit.model.multiplication.exclusive_or && in_a_ == (k >= problem_.k);
    if (k >= problem_.k) k -= problem_.k;
    const std::optional<Index> place = in_a_ && inputs.a_index ? stored_place(k) : k;
    if (!place) return std::nullopt;
    Number x = read_source(in_a_ ? inputs.a : inputs.b, position(*place), baseline_);
    if (inverts) x = add(number_of(1), multiply(number_of(-1), x), Rounding::rne);
    if (inverts && x.is_finite() && !x.is_zero()) x = without_trailing_zeros(x);
    if (const auto& scale = in_a_ ? inputs.a_scale : inputs.b_scale)
      return multiply(x, read_source(*scale, position(k / inputs.unit.model.scaling->block), baseline_));
    if (const auto& scale = in_a_ ? problem_.a_scale : problem_.b_scale)
      return multiply(x, number_of(scale->at(position(k))));
    return x;
  }

 private:
  Position position(Index along) const {
    return in_a_ ? Position{batch_, index_, along} : Position{batch_, along, index_};
  }

  std::optional<Index> stored_place(Index k) const {
    const Index group = problem_.inputs.unit.sparse_group();
    const Index first = k / group * group / 2;
    for (Index place = first; place < first + group / 2; ++place) {
      if (problem_.inputs.sparse_k(position(place)) == k) return place;
    }
    return std::nullopt;
  }

  const Problem& problem_;
  Against baseline_;
  bool in_a_;
  Index batch_;
  Index index_;
};

/// Every finite value of a line is an integer of `digits` digits, times 2^quantum.
struct LineGrid {
  int quantum = 0;
  int digits = 0;
  std::vector<Index> specials;  ///< The k of its infinities and NaNs.
};

LineGrid grid_of(const Line& line, Index length) {
  LineGrid grid;
  int lowest = -no_exponent;
  int highest = no_exponent;
  for (Index k = 0; k < length; ++k) {
    if (k % 4096 == 0) checkpoint(4096);
    const Number x = line.at(k).value_or(Number{});
    if (!x.is_finite()) {
      grid.specials.push_back(k);
    } else if (!x.is_zero()) {
      lowest = std::min(lowest, without_trailing_zeros(x).exponent);
      highest = std::max(highest, lead(x));
    }
  }
  if (highest != no_exponent) {
    grid.quantum = lowest;
    grid.digits = (highest - lowest) / digit_bits + 1;
  }
  return grid;
}

/// Rows of doubles for one chunk of k, padded with zeros so that multiply_panels() meets no edges.
class Panel {
 public:
  static constexpr Index granule = 4;

  void clear(Index rows, Index length) {
    rows_ = rows;
    stride_ = round_up(length, 2);
    values_.assign(static_cast<std::size_t>(round_up(rows, granule) * stride_), 0.0);
  }
  Index rows() const { return rows_; }
  Index stride() const { return stride_; }
  double* row(Index i) { return values_.data() + i * stride_; }
  const double* row(Index i) const { return values_.data() + i * stride_; }

 private:
  Index rows_ = 0;
  Index stride_ = 0;
  std::vector<double> values_;
};

/// The dot products of four rows with two, in vectors that every 64-bit processor has.
std::array<double, 8> dot_block(const double* a, const double* b, Index stride) {
  using Pair [[gnu::vector_size(16)]] = double;
  const auto load = [](const double* from) {
    Pair pair;
    std::memcpy(&pair, from, sizeof pair);
    return pair;
  };
  Pair sums[8] = {};
  for (Index k = 0; k < stride; k += 2) {
    const Pair first = load(b + k);
    const Pair second = load(b + stride + k);
#pragma GCC unroll 4
    for (Index i = 0; i < 4; ++i) {
      const Pair x = load(a + i * stride + k);
      sums[2 * i] += x * first;
      sums[2 * i + 1] += x * second;
    }
  }
  std::array<double, 8> dots{};
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) dots[i] = sums[i][0] + sums[i][1];
  return dots;
}

/// Calls `take(i, j, dot)` for each row i of `a` and j of `b`.
void multiply_panels(const Panel& a, const Panel& b, auto take) {
  for (Index i = 0; i < a.rows(); i += 4) {
    for (Index j = 0; j < b.rows(); j += 2) {
      const std::array<double, 8> dots = dot_block(a.row(i), b.row(j), a.stride());
      for (int n = 0; n < 8; ++n) {
        if (i + n / 2 < a.rows() && j + n % 2 < b.rows()) take(i + n / 2, j + n % 2, dots[n]);
      }
    }
  }
}

/// The rows of A, or the columns of B, that one tile uses.
struct Strip {
  struct Digit {
    Index line;
    int weight;
  };

  std::vector<Line> lines;
  std::vector<const LineGrid*> grids;
  std::vector<Digit> digits;  ///< What each row of `digit_panel` is.
  int most_digits = 0;
  Panel digit_panel;
  Panel magnitude_panel;

  Index size() const { return std::ssize(lines); }

  void add(const Line& line, const LineGrid& grid) {
    for (int weight = 0; weight < grid.digits; ++weight) digits.push_back({size(), weight});
    most_digits = std::max(most_digits, grid.digits);
    lines.push_back(line);
    grids.push_back(&grid);
  }

  void load(Index begin, Index length, WithMagnitudes magnitudes) {
    digit_panel.clear(std::ssize(digits), length);
    magnitude_panel.clear(magnitudes == WithMagnitudes::yes ? size() : 0, length);
    Index first_row = 0;
    for (Index i = 0; i < size(); first_row += grids[i++]->digits) {
      for (Index k = 0; k < length; ++k) {
        const Number x = lines[i].at(begin + k).value_or(Number{});
        if (!x.is_finite() || x.is_zero()) continue;
        deposit(without_trailing_zeros(x), grids[i]->quantum, first_row, k);
        if (magnitudes == WithMagnitudes::yes) magnitude_panel.row(i)[k] = std::fabs(to_double(x));
      }
    }
  }

  void deposit(const Number& x, int quantum, Index first_row, Index k) {
    Index row = first_row + (x.exponent - quantum) / digit_bits;
    int shift = (x.exponent - quantum) % digit_bits;
    for (Uint128 rest = x.significand; rest != 0; rest >>= digit_bits - shift, shift = 0) {
      const auto digit = static_cast<std::int32_t>((rest << shift) & low_bits(digit_bits));
      digit_panel.row(row++)[k] = x.negative ? -digit : digit;
    }
  }
};

/// What the infinities and NaNs among an output's factors add up to; +0 if they reach no product.
Number sum_of_specials(const Line& row, const LineGrid& row_grid, const Line& column,
                       const LineGrid& column_grid) {
  Number sum{};
  for (const LineGrid* grid : {&row_grid, &column_grid}) {
    for (const Index k : grid->specials) {
      if (const auto a = row.at(k)) sum = add(sum, multiply(*a, *column.at(k)), Rounding::rne);
      if (sum.is_nan()) return sum;
    }
  }
  return sum;
}

Real sum_of_limbs(std::span<const Int128> limbs, int quantum) {
  Real sum;
  for (const Int128 limb : limbs) {
    if (limb != 0) {
      Real part = finite(limb < 0, static_cast<Uint128>(limb < 0 ? -limb : limb), quantum);
      sum = sum.is_zero() ? std::move(part) : sum + part;
    }
    quantum += digits_per_limb * digit_bits;
  }
  return sum;
}

class ExactProduct {
 public:
  ExactProduct(const Problem& problem, Against baseline, WithMagnitudes magnitudes, const ExactSink& sink)
      : problem_(problem),
        shape_(problem.shape),
        baseline_(baseline),
        magnitudes_(magnitudes),
        sink_(sink),
        grids_(static_cast<std::size_t>(line_count())) {}

  /// Lines are numbered batch by batch: the rows of A, then the columns of B.
  Index line_count() const { return shape_.batches * (shape_.rows + shape_.columns); }

  void find_line_grid(Index n) { grids_[n] = grid_of(line(n), line_length(problem_)); }

  /// Needs every line's grid.
  void run_tile(const Window& window, Meter& meter) const {
    const auto& [origin, tile] = window;
    const Index first = origin.batch * (shape_.rows + shape_.columns);
    Strip a = strip(first + origin.row, tile.rows);
    Strip b = strip(first + shape_.rows + origin.column, tile.columns);

    const Index limb_count = divide_up(a.most_digits + b.most_digits, digits_per_limb);
    std::vector<Int128> limbs(static_cast<std::size_t>(a.size() * b.size() * limb_count));
    std::vector<double> magnitudes(static_cast<std::size_t>(a.size() * b.size()));
    for (Index begin = 0; begin < line_length(problem_); begin += chunk_length) {
      const Index length = std::min(chunk_length, line_length(problem_) - begin);
      a.load(begin, length, magnitudes_);
      b.load(begin, length, magnitudes_);
      multiply_panels(a.digit_panel, b.digit_panel, [&](Index i, Index j, double dot) {
        const Index output = a.digits[i].line * b.size() + b.digits[j].line;
        const int weight = a.digits[i].weight + b.digits[j].weight;
        limbs[output * limb_count + weight / digits_per_limb] +=
            Int128{static_cast<std::int64_t>(dot)} *
            (std::int64_t{1} << weight % digits_per_limb * digit_bits);
      });
      multiply_panels(a.magnitude_panel, b.magnitude_panel,
                      [&](Index i, Index j, double dot) { magnitudes[i * b.size() + j] += dot; });
      meter.add(a.size() * b.size() * length);
    }

    for (Index i = 0; i < a.size(); ++i) {
      for (Index j = 0; j < b.size(); ++j) {
        const Index output = i * b.size() + j;
        const Number special = sum_of_specials(a.lines[i], *a.grids[i], b.lines[j], *b.grids[j]);
        const auto own = std::span(limbs).subspan(output * limb_count, limb_count);
        finish({origin.batch, origin.row + i, origin.column + j},
               special.is_finite() ? sum_of_limbs(own, a.grids[i]->quantum + b.grids[j]->quantum)
                                   : Real(special),
               magnitudes[output]);
      }
    }
  }

 private:
  Line line(Index n) const {
    const Index batch = n / (shape_.rows + shape_.columns);
    const Index index = n % (shape_.rows + shape_.columns);
    return index < shape_.rows ? Line(problem_, baseline_, Side::a, batch, index)
                               : Line(problem_, baseline_, Side::b, batch, index - shape_.rows);
  }

  Strip strip(Index first, Index count) const {
    Strip lines;
    for (Index n = first; n < first + count; ++n) lines.add(line(n), grids_[n]);
    return lines;
  }

  void finish(const Position& at, Real value, double magnitude) const {
    const Epilogue& epilogue = problem_.epilogue;
    const auto add_term = [&](const Real& term) {
      value += term;
      magnitude += std::fabs(term.to_double());
    };
    // Whatever scales the first chain scales a C that starts it.
    if (problem_.chain_c) {
      const auto [a_scale, b_scale] = problem_.scales_at(at, 0);
      const Real c = read_source(*problem_.chain_c, at, baseline_);
      add_term(a_scale == 1 && b_scale == 1 ? c : Real(a_scale) * Real(b_scale) * c);
    }
    if (epilogue.alpha != 1) value = Real(epilogue.alpha) * value;
    magnitude *= std::fabs(epilogue.alpha);
    if (const auto& c = problem_.epilogue.c) add_term(Real(epilogue.beta) * unpack(c->format, c->code(at)));
    if (const auto& bias = problem_.epilogue.bias) add_term(unpack(bias->format, bias->code(at)));
    if (value.is_zero()) value = Real();
    sink_(at, value, magnitudes_ == WithMagnitudes::yes ? magnitude : 0);
  }

  const Problem& problem_;
  Shape shape_;
  Against baseline_;
  WithMagnitudes magnitudes_;
  const ExactSink& sink_;
  std::vector<LineGrid> grids_;
};

}  // namespace

void for_each_exact_output(const Problem& problem, Against baseline, WithMagnitudes magnitudes,
                           const Execution& execution, const ExactSink& sink) {
  const int most_threads = thread_count(execution.threads);
  if (problem.k > longest_exact_k)
    fail("K is ", problem.k, "; an exact product takes up to ", longest_exact_k);
  if (problem.shape.size() == 0) return;

  ExactProduct product(problem, baseline, magnitudes, sink);
  const Tiles tiles(problem.shape, exact_tile);
  const auto threads = static_cast<int>(std::min<Index>(most_threads, tiles.count()));
  Meter meter;
  const auto share_out = [&](Index count, const auto& task) {
    std::atomic<Index> next = 0;
    const auto work = [&] {
      for (Index n = next++; n < count; n = next++) {
        meter.add(0);  // Throws once the work is cancelled.
        task(n);
      }
    };
    run_workers(threads, work, meter, std::max<Index>(1, problem.shape.size() * line_length(problem)),
                progress_or_scope(execution.progress));
  };
  share_out(product.line_count(), [&](Index n) { product.find_line_grid(n); });
  share_out(tiles.count(), [&](Index n) { product.run_tile(tiles[n], meter); });
}

void for_each_exact_part(const Unit& unit, const ComplexOperands& operands, const Schedule& schedule,
                         Against baseline, WithMagnitudes magnitudes, const Execution& execution,
                         const ExactSink& sink) {
  const Shape shape = check_complex(unit, operands, schedule);
  const auto read = [&](const ComplexView& x, Side side) {
    return baseline == Against::given
               ? convert_operand(x, side, neutral_unit().model, {})
               : convert_operand(x, side, unit_as_seen(unit, schedule).model, schedule);
  };
  const ComplexMatrix a = read(operands.a, Side::a), b = read(operands.b, Side::b);
  const ComplexAsReal unfolded(neutral_unit(), {a, b}, {}, ComplexTerms::separate);
  const BoundProduct product(neutral_unit(), {unfolded.a, unfolded.b}, {});

  struct Part {
    Real value;
    double magnitude = 0;
  };
  using Parts = std::array<Part, 2>;
  const Index batches = product.problem.shape.batches;  // C may have more.
  std::vector<Parts> sums(static_cast<std::size_t>(batches * shape.rows * shape.columns));
  const auto sum_at = [&](Index batch, Index row, Index column) -> Parts& {
    return sums[(batch % batches * shape.rows + row) * shape.columns + column];
  };
  for_each_exact_output(product.problem, Against::given, magnitudes, execution,
                        [&](const Position& at, const Real& value, double magnitude) {
                          sum_at(at.batch, at.row, at.column / 2)[at.column % 2] = {value, magnitude};
                        });

  const bool reads_c = operands.c && (schedule.beta != 0 || schedule.beta_imag != 0);
  const ComplexView c = reads_c ? ComplexView(broadcast(operands.c->real, shape),
                                              broadcast(operands.c->imag, shape), operands.c->is_conjugated)
                                : ComplexView();
  for_each_position(shape, [&](const Position& at) {
    checkpoint(1 << 8);
    Parts total;
    const auto add = [&](int which, double factor, const Part& x) {
      total[which].value += Real(factor) * x.value;
      total[which].magnitude += std::fabs(factor) * x.magnitude;
    };
    const auto add_times = [&](double real, double imag, const Parts& x) {
      for (const int which : {0, 1}) {
        add(which, real, x[which]);
        // A real factor must not make a NaN of the other part's infinity.
        if (imag != 0) add(which, which == 0 ? -imag : imag, x[1 - which]);
      }
    };
    add_times(schedule.alpha, schedule.alpha_imag, sum_at(at.batch, at.row, at.column));
    if (reads_c) {
      const std::complex<double> x = c.value(at);
      add_times(schedule.beta, schedule.beta_imag,
                {{{Real(x.real()), std::fabs(x.real())}, {Real(x.imag()), std::fabs(x.imag())}}});
    }
    for (const int which : {0, 1})
      sink({at.batch, at.row, 2 * at.column + which}, total[which].value, total[which].magnitude);
  });
}

}  // namespace tcnum::detail
