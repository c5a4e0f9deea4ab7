// The outputs that a check looks at: all of them, or a sample. Each has a number, in row-major order.
#pragma once

#include "tcnum/check.hpp"

namespace tcnum::detail {

/// In row-major order.
inline Index place_of(const Shape& shape, const Position& at) {
  return (at.batch * shape.rows + at.row) * shape.columns + at.column;
}

class CheckedOutputs {
 public:
  explicit CheckedOutputs(const Shape& shape, const Sample& sample = {});

  const Shape& shape() const { return shape_; }
  Index size() const { return places_.empty() ? shape_.size() : std::ssize(places_); }
  /// In the whole result.
  Index place(Index n) const { return places_.empty() ? n : places_[n]; }
  Position position(Index n) const { return shape_.position(place(n)); }
  Index number_at(Index place) const;
  bool is_sample() const { return !places_.empty(); }

  /// Calls `action(n, position)` for each in turn.
  void for_each(auto action) const {
    Index n = 0;
    if (places_.empty()) return for_each_position(shape_, [&](const Position& at) { action(n++, at); });
    for (const Index each : places_) action(n++, shape_.position(each));
  }

 private:
  Shape shape_;
  std::vector<Index> places_;  ///< Empty for all.
};

/// In row-major order.
std::vector<Code> codes_of(const Matrix& matrix);
std::vector<double> values_of(const MatrixView& view);

}  // namespace tcnum::detail
