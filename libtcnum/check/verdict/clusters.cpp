#include "check/verdict/clusters.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace tcnum::detail {
namespace {

/// Fewer bad outputs than this make no pattern.
constexpr Index least_count = 3;

/// Finds the clusters of one batch: first whole rows and columns, then rectangles among the rest.
class ClusterFinder {
 public:
  ClusterFinder(const Shape& shape, double coverage, std::vector<Cluster>& found)
      : shape_{1, shape.rows, shape.columns}, coverage_(coverage), found_(found) {}

  void search(std::vector<Position> bad) {
    batch_ = bad.front().batch;
    if (is_everywhere(bad)) {
      found_.push_back({Cluster::Kind::everywhere, {batch_, 0, 0}, shape_, std::ssize(bad)});
      return;
    }
    take_lines(bad, Cluster::Kind::rows, &Position::row, shape_.columns);
    take_lines(bad, Cluster::Kind::columns, &Position::column, shape_.rows);
    take_tiles(bad);
  }

 private:
  double density(Index count, Index area) const {
    return static_cast<double>(count) / (coverage_ * static_cast<double>(area));
  }

  /// Whether they are common, and each of four bands of rows and of columns has its share.
  bool is_everywhere(const std::vector<Position>& bad) const {
    const Index count = std::ssize(bad);
    if (count < least_count || density(count, shape_.size()) < 0.25) return false;
    const auto is_even = [&](Index Position::*along, Index extent) {
      const Index bands = std::min<Index>(4, extent);
      std::vector<Index> counts(static_cast<std::size_t>(bands));
      for (const Position& at : bad) ++counts[at.*along * bands / extent];
      return *std::min_element(counts.begin(), counts.end()) * bands * 2 > count;
    };
    return is_even(&Position::row, shape_.rows) && is_even(&Position::column, shape_.columns);
  }

  void take_lines(std::vector<Position>& bad, Cluster::Kind kind, Index Position::*along, Index length) {
    std::map<Index, Index> counts;
    for (const Position& at : bad) ++counts[at.*along];
    // A sample's count in a line varies by chance, so it takes more to tell a bad line from a bad tile.
    const Index least = coverage_ < 1 ? 4 * least_count : least_count;
    std::erase_if(
        counts, [&](const auto& line) { return line.second < least || density(line.second, length) < 0.75; });
    std::erase_if(bad, [&](const Position& at) { return counts.contains(at.*along); });

    const bool rows = kind == Cluster::Kind::rows;
    for (const auto& [line, count] : counts) {
      if (!counts.contains(line - 1)) {
        found_.push_back(
            {kind, {batch_, rows ? line : 0, rows ? 0 : line}, {1, rows ? 0 : length, rows ? length : 0}});
      }
      ++(rows ? found_.back().shape.rows : found_.back().shape.columns);
      found_.back().count += count;
    }
  }

  static void widen(Cluster& box, const Cluster& other) {
    const Position end{
        0, std::max(box.origin.row + box.shape.rows, other.origin.row + other.shape.rows),
        std::max(box.origin.column + box.shape.columns, other.origin.column + other.shape.columns)};
    box.origin.row = std::min(box.origin.row, other.origin.row);
    box.origin.column = std::min(box.origin.column, other.origin.column);
    box.shape = {1, end.row - box.origin.row, end.column - box.origin.column};
    box.count += other.count;
  }

  /// Joins touching cells of a grid whose cells hold a few checked outputs each.
  void take_tiles(const std::vector<Position>& bad) {
    const auto side = static_cast<Index>(std::ceil(2 / std::sqrt(coverage_)));
    std::map<std::pair<Index, Index>, Cluster> cells;
    for (const Position& at : bad) {
      const Cluster single{Cluster::Kind::tile, at, {1, 1, 1}, 1};
      const auto [cell, is_new] = cells.try_emplace({at.row / side, at.column / side}, single);
      if (!is_new) widen(cell->second, single);
    }
    while (!cells.empty()) {
      Cluster box = cells.begin()->second;
      std::vector<std::pair<Index, Index>> frontier{cells.begin()->first};
      cells.erase(cells.begin());
      while (!frontier.empty()) {
        const auto [row, column] = frontier.back();
        frontier.pop_back();
        for (int n = 0; n < 9; ++n) {
          const auto neighbour = cells.extract({row + n / 3 - 1, column + n % 3 - 1});
          if (!neighbour) continue;
          widen(box, neighbour.mapped());
          frontier.push_back(neighbour.key());
        }
      }
      // Chance makes small heaps, so a tile must hold a fair part of them all, or be large and full.
      const double fill = density(box.count, box.shape.size());
      const bool stands_out =
          (box.count * 8 >= std::ssize(bad) && fill >= 0.125) || (box.count >= 16 && fill >= 0.75);
      if (box.count < least_count || !stands_out) continue;
      if (box.shape.size() * 10 >= shape_.size() * 9)
        box = {Cluster::Kind::everywhere, {batch_, 0, 0}, shape_, box.count};
      found_.push_back(box);
    }
  }

  Shape shape_;
  double coverage_;
  std::vector<Cluster>& found_;
  Index batch_ = 0;
};

}  // namespace

std::vector<Cluster> find_clusters(const Shape& shape, std::span<const Index> bad, double coverage) {
  std::vector<Cluster> found;
  ClusterFinder finder(shape, coverage, found);
  for (auto next = bad.begin(); next != bad.end();) {
    std::vector<Position> in_batch;
    for (const Index batch = shape.position(*next).batch;
         next != bad.end() && shape.position(*next).batch == batch; ++next)
      in_batch.push_back(shape.position(*next));
    finder.search(std::move(in_batch));
  }
  std::stable_sort(found.begin(), found.end(),
                   [](const Cluster& x, const Cluster& y) { return x.count > y.count; });
  found.resize(std::min<std::size_t>(found.size(), 8));
  return found;
}

}  // namespace tcnum::detail
