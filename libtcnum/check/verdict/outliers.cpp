#include "check/verdict/outliers.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "support/integers.hpp"

namespace tcnum::detail {
namespace {

struct Squares {
  double sum = 0;
  double count = 0;
  double coherence = 1;  ///< This many of the scores tell as much as one independent one.

  void add(const Squares& other) {
    sum += other.sum;
    count += other.count;
  }
  double rms() const { return count > 0 ? std::sqrt(sum / count) : 0; }
  double margin() const { return count > 0 ? rms() / limit_for(std::max(count / coherence, 1.0)) : 0; }
};

/// The result cut into equal parts. Their sides are powers of two, so that finding one takes no division.
class Partition {
 public:
  static constexpr int whole_side = 40;

  Partition(const Shape& shape, int batch_bits, int row_bits, int column_bits)
      : bits_{batch_bits, row_bits, column_bits},
        grid_{((shape.batches - 1) >> batch_bits) + 1, ((shape.rows - 1) >> row_bits) + 1,
              ((shape.columns - 1) >> column_bits) + 1},
        parts_(grid_.size()) {}

  Squares& at(const Position& output) {
    return parts_[((output.batch >> bits_[0]) * grid_.rows + (output.row >> bits_[1])) * grid_.columns +
                  (output.column >> bits_[2])];
  }
  /// Each of whose parts lies within one of this.
  void add(const Partition& finer) {
    const Squares* part = finer.parts_.data();
    for_each_position(finer.grid_, [&](const Position& place) {
      at({place.batch << finer.bits_[0], place.row << finer.bits_[1], place.column << finer.bits_[2]})
          .add(*part++);
    });
  }
  /// The mean square of n independent scores has the variance 2 / n. `right` are the same cut of others.
  void learn_coherence(std::span<const Partition* const> right) {
    const auto samples = static_cast<double>(right.size());
    double total = 0;
    for (std::size_t n = 0; n < parts_.size(); ++n) {
      double sum = 0;
      double squares = 0;
      for (const Partition* other : right) {
        const double mean_square = std::pow(other->parts_[n].rms(), 2);
        sum += mean_square;
        squares += mean_square * mean_square;
      }
      total += parts_[n].coherence = parts_[n].count * (squares - sum * sum / samples) / (samples - 1) / 2;
    }
    for (Squares& part : parts_)
      part.coherence = std::max({part.coherence, total / static_cast<double>(parts_.size()), 1.0});
  }
  double margin() const { return std::ranges::max_element(parts_, {}, &Squares::margin)->margin(); }

 private:
  std::array<int, 3> bits_;
  Shape grid_;
  std::vector<Squares> parts_;
};

/// Every way of cutting the result.
std::vector<Partition> partitions_of(const CheckedOutputs& outputs, std::span<const float> scores) {
  constexpr int all = Partition::whole_side;
  const Shape& shape = outputs.shape();
  // A sample leaves small tiles empty.
  const int least = 3 + std::bit_width(static_cast<std::uint64_t>(shape.size() / outputs.size())) / 2;
  std::vector<Partition> ways{{shape, 0, 0, all}, {shape, 0, all, 0}, {shape, 0, least, least}};
  outputs.for_each([&](Index n, const Position& at) {
    const double score = scores[n];
    for (std::size_t way = 0; score >= 0 && way < 3; ++way) ways[way].at(at).add({score * score, 1});
  });
  for (const auto& [batch_bits, bits] :
       {std::pair{0, least + 1}, {0, least + 2}, {0, least + 3}, {0, least + 4}, {0, all}, {all, all}}) {
    Partition coarser(shape, batch_bits, bits, bits);
    coarser.add(ways.back());
    ways.push_back(std::move(coarser));
  }
  return ways;
}

/// The one whose worst part is the worst.
Partition worst_partition(std::vector<Partition> ways, std::span<const std::vector<Partition>> right) {
  for (std::size_t way = 0; way < ways.size() && !right.empty(); ++way) {
    std::vector<const Partition*> same;
    for (const std::vector<Partition>& each : right) same.push_back(&each[way]);
    ways[way].learn_coherence(same);
  }
  std::vector<double> margins(ways.size());
  std::ranges::transform(ways, margins.begin(), &Partition::margin);
  return std::move(ways[std::ranges::max_element(margins) - margins.begin()]);
}

void draw_map(const CheckedOutputs& outputs, std::span<const float> scores, Outliers& found) {
  const Shape& shape = outputs.shape();
  const Index height = divide_up(shape.batches * shape.rows, 64);
  const Index width = divide_up(shape.columns, 64);
  std::vector cells(divide_up(shape.batches * shape.rows, height),
                    std::vector<Squares>(divide_up(shape.columns, width)));
  outputs.for_each([&](Index n, const Position& at) {
    const double score = scores[n];
    if (score >= 0)
      cells[(at.batch * shape.rows + at.row) / height][at.column / width].add({score * score, 1});
  });
  Squares whole;
  for (const std::vector<Squares>& row : cells) {
    std::vector<double>& ratios = found.heat_map.emplace_back();
    for (const Squares& cell : row) {
      ratios.push_back(cell.rms());
      whole.add(cell);
    }
  }
  found.ratio = whole.rms();
}

}  // namespace

double limit_for(double count) { return 1.6 * (1 + 6 / std::sqrt(count)); }

Outliers find_outliers(const CheckedOutputs& outputs, std::vector<float> scores,
                       std::span<const std::vector<float>> right_scores) {
  Outliers found;
  draw_map(outputs, scores, found);
  found.margin = std::max(*std::ranges::max_element(scores) / limit_for(1), 0.0);
  // What is found is set aside, so that it does not also condemn every part that it lies in.
  constexpr float stands_out = -2;
  const auto set_aside = [&](Index n) { scores[n] = scores[n] > 2 ? stands_out : -1; };
  for (Index n = 0; n < outputs.size(); ++n) {
    if (scores[n] > limit_for(1)) set_aside(n);
  }
  std::vector<std::vector<Partition>> right;
  for (const std::vector<float>& each : right_scores) right.push_back(partitions_of(outputs, each));
  for (int round = 0; round < 3; ++round) {
    Partition parts = worst_partition(partitions_of(outputs, scores), right);
    found.margin = std::max(found.margin, parts.margin());
    if (parts.margin() <= 1) break;
    outputs.for_each([&](Index n, const Position& at) {
      if (scores[n] >= 0 && parts.at(at).margin() > 1) set_aside(n);
    });
  }
  for (Index n = 0; n < outputs.size(); ++n) {
    if (scores[n] == stands_out) found.numbers.push_back(n);
  }
  return found;
}

}  // namespace tcnum::detail
