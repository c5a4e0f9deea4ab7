#include "kernel/engine.hpp"
#include "reference/chain.hpp"

namespace tcnum::detail {
namespace {

class ReferenceEngine final : public Engine {
 public:
  ReferenceEngine(const Inputs& inputs, Meter& meter, Observer* observer)
      : inputs_(inputs), meter_(meter), observer_(observer) {}

  void run(const Tile& tile, const Segment& segment, double* accumulators) override {
    const Format& format = inputs_.unit.model.accumulation.format;
    // A long chain runs in stretches, so that it can be watched and stopped.
    const Index stretch = round_up(Index{1} << 16, inputs_.unit.k);
    for (Index i = 0; i < tile.rows; ++i) {
      for (Index j = 0; j < tile.columns; ++j) {
        double& c = accumulators[i * tile.stride + j];
        Code code = from_double(format, c);
        for (Index offset = 0; offset < segment.padded; offset += stretch) {
          const Segment part = segment.part(offset, stretch);
          code = run_chain(inputs_, tile.position(i, j), part, code, observer_);
          meter_.add(part.length);
        }
        c = to_double(format, code);
      }
    }
  }

 private:
  const Inputs& inputs_;
  Meter& meter_;
  Observer* observer_;
};

}  // namespace

std::unique_ptr<Engine> make_reference_engine(const Inputs& inputs, Meter& meter, Observer* observer) {
  return std::make_unique<ReferenceEngine>(inputs, meter, observer);
}

}  // namespace tcnum::detail
