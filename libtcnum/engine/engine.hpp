// What computes chains on the CPU. Values travel as doubles, which hold every code of every accumulator.
#pragma once

#include "engine/simd/engine.hpp"
#include "format/carrier.hpp"
#include "reference/observer.hpp"
#include "tcnum/execution.hpp"

namespace tcnum::detail {

/// The SIMD kernels for this unit, or null for the reference. Throws if `simd` is asked for and none takes
/// it.
const simd::Kernels* choose_kernels(const Unit& unit, Backend backend, std::string_view target);

/// One thread's means of running a unit's chains. Needs the default FloatEnvironment.
class Engine {
 public:
  /// For tiles of at most `largest`. Without `kernels` it is the reference, which an observer can follow.
  Engine(const Unit& unit, const simd::Kernels* kernels, const Shape& largest, Meter& meter,
         Observer* observer = nullptr, Memory* memory = std::pmr::new_delete_resource());
  virtual ~Engine() = default;

  /// The outputs of a window that has one batch, with rows padded so that the kernels meet no edges.
  Tile tile(const Window& window) const;

  /// Advances every accumulator of the tile through the segment. Padding may be overwritten with anything.
  virtual void run(const Inputs& inputs, const Tile& tile, const Segment& segment, double* accumulators,
                   const simd::Packed& packed = {});

  /// How many blocks the kernels have handed to the reference.
  Index reference_blocks() const { return simd_ ? simd_->reference_blocks() : 0; }

 private:
  std::optional<simd::SimdEngine> simd_;
  Index lanes_;
  Meter& meter_;
  Observer* observer_;
};

/// Starts a tile's accumulators from +0, or from C rounded to nearest even.
void start_tile(const Tile& tile, const Source* c, double* values);

/// Rounds a tile's values into `d`, which has its shape. The tile's place in the result keys stochastic
/// rounding. A NaN is stored as `nan`, if that is set.
void store_tile(const Tile& tile, const double* values, const MutableMatrixView& d, const Carrier& out,
                const Conversion& how, const std::optional<Code>& nan);

}  // namespace tcnum::detail
