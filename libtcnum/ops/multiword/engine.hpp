// A problem's chains as multiword products.
#pragma once

#include <memory>

#include "engine/engine.hpp"
#include "ops/multiword/lines.hpp"
#include "ops/multiword/shifts.hpp"
#include "plan/problem.hpp"
#include "tcnum/operands.hpp"

namespace tcnum::detail {

/// The words of both operands. Each has a line for each row of A, or for each column of B.
struct Words {
  std::vector<Matrix> a;
  std::vector<Matrix> b;
};

/// Runs a segment of the apparent unit as products of words on the real one. A tile cuts its own words.
/// An engine serves the inputs of one problem.
class MultiwordEngine final : public Engine {
 public:
  /// With `gpu`, the products of words run there.
  MultiwordEngine(const Problem& problem, const simd::Kernels* kernels, const Shape& largest, Meter& meter,
                  const Execution* gpu = nullptr);

  void run(const Inputs& inputs, const Tile& tile, const Segment& segment, double* accumulators,
           const simd::Packed& packed) override;

 private:
  /// The segment's part of the tile's rows of A, or columns of B.
  Lines read_lines(Side side) const;
  const Format& word_format(Side side) const {
    return side == Side::a ? plan_.unit.model.a : plan_.unit.model.b;
  }
  /// Has the unit advance `sums` through a part of the lines of two words.
  void advance(const Matrix& a, const Matrix& b, const Segment& part, double* sums);
  /// One of a few spare tiles, filled with zeros.
  double* zeros(Index which);

  // floats.cpp
  std::vector<Matrix> cut_into_floats(Side side) const;
  void advance_interleaved(const Words& words, std::span<const WordPair> pairs, double* sums);
  void add_instructions(const Words& words, const WordPair& pair, double* sums);
  void add_scaled(double* sums, const double* part, int exponent) const;
  void add_each_pair(const Words& words, double* sums);
  void add_triton(const Words& words, double* sums);
  void add_ootomo_yokota(const Words& words, double* sums);
  void add_bands(const Words& words, double* sums);
  void add_floats(double* sums);

  // digits.cpp
  void add_exactly(const Words& words, std::span<const WordPair> pairs, double factor, double* sums);
  void add_digits(double* sums);

  // residues.cpp
  void add_residues(double* sums);

  const MultiwordPlan& plan_;
  std::vector<WordPair> pairs_;  ///< Of digits, in the order that this problem gives them.
  Index pairs_per_sum_;
  const Execution* gpu_;
  const Inputs* inputs_ = nullptr;
  Tile tile_;
  Segment segment_;
  Scratch<double> spare_[4];
  AccurateShifts accurate_shifts_;
};

/// The engine that a problem's chains need. An observer follows the reference on plain ones.
std::unique_ptr<Engine> make_engine(const Problem& problem, const simd::Kernels* kernels,
                                    const Shape& largest, Meter& meter, Observer* observer = nullptr);

}  // namespace tcnum::detail
