#pragma once

#include <algorithm>

#include "support/integers.hpp"
#include "tcnum/matrix.hpp"

namespace tcnum::detail {

/// A box of outputs.
struct Window {
  Position origin;
  Shape shape = {1, 1, 1};

  constexpr Position position(const Position& offset) const {
    return {origin.batch + offset.batch, origin.row + offset.row, origin.column + offset.column};
  }
};

/// A rectangle of outputs whose values lie in a row-major array of doubles.
struct Tile {
  Position origin;
  Index rows = 1;
  Index columns = 1;
  Index stride = 1;  ///< The padded number of columns.

  Index size() const { return rows * stride; }
  Position position(Index row, Index column) const {
    return {origin.batch, origin.row + row, origin.column + column};
  }
};

/// A result cut into windows of one size, but for those at its edges. They are numbered in row-major order.
class Tiles {
 public:
  Tiles(const Shape& result, const Shape& tile)
      : result_(result),
        tile_(tile),
        grid_{divide_up(result.batches, tile.batches), divide_up(result.rows, tile.rows),
              divide_up(result.columns, tile.columns)} {}

  Index count() const { return grid_.size(); }

  Window operator[](Index n) const {
    // Dividing would take a part of the time that shows on a batch of small products.
    const Position place = grid_.rows * grid_.columns == 1 ? Position{n, 0, 0} : grid_.position(n);
    const Position first{place.batch * tile_.batches, place.row * tile_.rows, place.column * tile_.columns};
    return {first,
            {std::min(tile_.batches, result_.batches - first.batch),
             std::min(tile_.rows, result_.rows - first.row),
             std::min(tile_.columns, result_.columns - first.column)}};
  }

  void for_each_output(Index n, auto action) const {
    const Window window = (*this)[n];
    for_each_position(window.shape, [&](const Position& offset) { action(window.position(offset)); });
  }

 private:
  Shape result_;
  Shape tile_;
  Shape grid_;
};

}  // namespace tcnum::detail
