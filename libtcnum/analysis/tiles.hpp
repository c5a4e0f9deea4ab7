#pragma once

#include <algorithm>

#include "model/plan.hpp"

namespace tcnum::detail {

/// A result cut into square tiles, which are numbered in row-major order.
class Tiles {
 public:
  Tiles(const Shape& result, Index side)
      : result_(result),
        grid_{result.batches, divide_up(result.rows, side), divide_up(result.columns, side)},
        side_(side) {}

  Index count() const { return grid_.size(); }

  Position origin(Index n) const {
    const Position place = grid_.position(n);
    return {place.batch, place.row * side_, place.column * side_};
  }

  Shape shape(Index n) const {
    const Position first = origin(n);
    return {1, std::min(side_, result_.rows - first.row), std::min(side_, result_.columns - first.column)};
  }

  void for_each_output(Index n, auto action) const {
    const Position first = origin(n);
    for_each_position(shape(n), [&](const Position& at) {
      action(Position{first.batch, first.row + at.row, first.column + at.column});
    });
  }

 private:
  Shape result_;
  Shape grid_;
  Index side_;
};

}  // namespace tcnum::detail
