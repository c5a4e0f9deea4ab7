#include "lab/refinement/factors.hpp"

#include "format/carrier.hpp"
#include "tcnum/multiword.hpp"

namespace tcnum::detail::lab {
namespace {

/// Rows or columns from `begin` up to `end`.
struct LineRange {
  Index begin;
  Index end;

  Index size() const { return end - begin; }
};

/// Works on a copy in Real, the type of the panels, whose parts it rounds whenever they would be stored.
template <class Real>
class Elimination {
 public:
  Elimination(const Resolved<Prediction>& design, const Factorisation& how, std::vector<Index>& rows,
              std::vector<Note>& notes)
      : design_(design),
        how_(how),
        storage_(how.storage),
        seeds_{design.schedule.seed},
        n_(std::ssize(rows)),
        rows_(rows),
        notes_(notes) {}

  /// Replaces the matrix by its factors.
  std::optional<Breakdown> run(Doubles& matrix) {
    for (const double value : matrix) lu_.push_back(stored(value));
    Steps steps(n_);
    for (Index first = 0; first < n_; first += how_.panel) {
      steps.begin(first);
      if (!take_panel({first, std::min(first + how_.panel, n_)}))
        return is_finite() ? Breakdown::zero_pivot : Breakdown::overflow;
    }
    if (!is_finite()) return Breakdown::overflow;
    matrix.assign(lu_.begin(), lu_.end());
    // A pivot can underflow as it is stored.
    for (Index k = 0; k < n_; ++k) {
      if (at(k, k) == 0) return Breakdown::zero_pivot;
    }
    return std::nullopt;
  }

 private:
  Real& at(Index i, Index j) { return lu_[i * n_ + j]; }
  Real stored(double value) const { return static_cast<Real>(storage_.widen(storage_.narrow(value))); }
  bool is_finite() const {
    return std::ranges::all_of(lu_, [](Real value) { return std::isfinite(value); });
  }

  /// Returns false at a pivot that cannot be divided by.
  bool take_panel(LineRange panel) {
    const LineRange done{0, panel.begin};
    const LineRange rest{panel.end, n_};
    const LineRange below{panel.begin, n_};
    if (how_.looking == Looking::left) update(below, panel, done);
    for (Index k = panel.begin; k < panel.end; ++k) {
      if (!eliminate(k, panel.end)) return false;
    }
    if (how_.looking == Looking::left) update(panel, rest, done);
    for (Index i = panel.begin + 1; i < panel.end; ++i) {
      for (Index k = panel.begin; k < i; ++k) subtract_row(i, k, rest);
    }
    store(below, panel);
    store(panel, rest);
    if (how_.looking == Looking::right) {
      update(rest, rest, panel);
      store(rest, rest);
    }
    return true;
  }

  bool eliminate(Index k, Index end) {
    checkpoint(n_ * (end - k));
    Index pivot = k;
    for (Index i = k; i < n_; ++i) pivot = std::fabs(at(i, k)) > std::fabs(at(pivot, k)) ? i : pivot;
    if (at(pivot, k) == 0 || !std::isfinite(at(pivot, k))) return false;
    for (Index j = 0; j < n_; ++j) std::swap(at(k, j), at(pivot, j));
    std::swap(rows_[k], rows_[pivot]);
    for (Index i = k + 1; i < n_; ++i) {
      at(i, k) /= at(k, k);
      subtract_row(i, k, {k + 1, end});
    }
    return true;
  }

  void subtract_row(Index i, Index k, LineRange columns) {
    for (Index j = columns.begin; j < columns.end; ++j) at(i, j) -= at(i, k) * at(k, j);
  }

  /// A(rows, columns) -= L(rows, inner) U(inner, columns), on the unit.
  void update(LineRange rows, LineRange columns, LineRange inner) {
    if (columns.size() == 0 || inner.size() == 0) return;
    const auto block = [&](LineRange i, LineRange j) {
      return view(lu_.data(), n_, n_).slice({0, i.begin, j.begin}, {1, i.size(), j.size()});
    };
    const MutableMatrixView target = block(rows, columns);
    const Operands operands{block(rows, inner), block(inner, columns), target};
    Resolved<Prediction> made = design_;
    made.schedule.alpha = made.base.alpha = -1;
    made.schedule.seed = made.base.seed = seeds_.next();
    made = settle(std::move(made), operands);
    std::ranges::move(find_notes(made, operands), std::back_inserter(notes_));
    made.matmul_into(target, operands, made.execution);
  }

  void store(LineRange rows, LineRange columns) {
    if (how_.storage == floating_format<Real>()) return;
    for (Index i = rows.begin; i < rows.end; ++i) {
      for (Index j = columns.begin; j < columns.end; ++j) at(i, j) = stored(at(i, j));
    }
  }

  const Resolved<Prediction>& design_;
  const Factorisation& how_;
  Carrier storage_;
  SeedStream seeds_;
  Index n_;
  std::vector<Index>& rows_;
  std::vector<Note>& notes_;
  std::vector<Real> lu_;
};

}  // namespace

EnumNames enum_names(Looking /*unused*/) {
  static constexpr std::string_view names[] = {"right", "left"};
  return {"way of looking", names};
}

EnumNames enum_names(Breakdown /*unused*/) {
  static constexpr std::string_view names[] = {"overflow", "zero pivot"};
  return {"breakdown", names};
}

Format panel_format(const Prediction& design) {
  return holds(f32, apparent_unit(design.unit, design.schedule).model.accumulation.format) ? f32 : f64;
}

Factors::Factors(const SquareMatrix& a, DiagonalScaling scaling, const Resolved<Prediction>& design,
                 const Factorisation& how)
    : scaling_(std::move(scaling)), lu_(a.n), rows_(a.n) {
  std::iota(rows_.begin(), rows_.end(), 0);
  for (Index i = 0; i < a.n; ++i) {
    for (Index j = 0; j < a.n; ++j) lu_(i, j) = scaling_.element(a, i, j);
  }
  breakdown_ = panel_format(design) == f32 ? Elimination<float>(design, how, rows_, notes_).run(lu_.values)
                                           : Elimination<double>(design, how, rows_, notes_).run(lu_.values);
}

Doubles Factors::solve(const Doubles& b) const {
  const Index n = lu_.n;
  checkpoint(n * n);
  Doubles x(n);
  for (Index i = 0; i < n; ++i) {
    const double scaled = b[rows_[i]] / scaling_.rows[rows_[i]] * scaling_.factor;
    x[i] = scaled - std::inner_product(x.begin(), x.begin() + i, lu_.row(i), 0.0);
  }
  for (Index i = n; i-- > 0;)
    x[i] = (x[i] - std::inner_product(x.begin() + i + 1, x.end(), lu_.row(i) + i + 1, 0.0)) / lu_(i, i);
  return elementwise(x, std::divides{}, scaling_.columns);
}

Doubles Factors::solve_transposed(const Doubles& b) const {
  const Index n = lu_.n;
  checkpoint(n * n);
  Doubles y = elementwise(b, std::divides{}, scaling_.columns);
  for (Index i = 0; i < n; ++i) {
    y[i] /= lu_(i, i);
    for (Index j = i + 1; j < n; ++j) y[j] -= lu_(i, j) * y[i];
  }
  Doubles x(n);
  for (Index i = n; i-- > 0;) {
    for (Index j = 0; j < i; ++j) y[j] -= lu_(i, j) * y[i];
    x[rows_[i]] = y[i] / scaling_.rows[rows_[i]] * scaling_.factor;
  }
  return x;
}

}  // namespace tcnum::detail::lab
