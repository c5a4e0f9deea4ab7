#include "engine/engine.hpp"

#include <cmath>

#include "reference/chain.hpp"
#include "support/text.hpp"
#include "support/vectorised.hpp"

namespace tcnum::detail {
namespace {

/// The usual store, in a loop that the compiler vectorises. Returns false if it met a NaN, whose bits need
/// more care.
bool store_as_floats(const double* values, Index count, void* row) {
  int nans = 0;
  for (Index j = 0; j < count; ++j) {
    const auto value = static_cast<float>(values[j]);
    nans |= std::isnan(value) ? 1 : 0;
    std::memcpy(static_cast<std::byte*>(row) + j * sizeof value, &value, sizeof value);
  }
  return nans == 0;
}

/// The same for s32. Returns false if it met a value that is not one already.
bool store_as_integers(const double* values, Index count, void* row) {
  int others = 0;
  vectorised([&others, values, count, row] {
    int seen = 0;
    for (Index j = 0, end = count; j < end; ++j) {
      // The low word of this sum is the integer's two's complement.
      const auto word = static_cast<std::int32_t>(std::bit_cast<Code>(values[j] + 0x1.8p52));
      seen |= word != values[j] ? 1 : 0;
      std::memcpy(static_cast<std::byte*>(row) + j * sizeof word, &word, sizeof word);
    }
    others = seen;
  });
  return others == 0;
}

}  // namespace

const simd::Kernels* choose_kernels(const Unit& unit, Backend backend, std::string_view target) {
  if (backend == Backend::reference) return nullptr;
  const simd::Kernels* kernels = simd::find_kernels(target);
  const char* obstacle = kernels == nullptr ? "this processor has no instruction set that the kernels use"
                                            : simd::obstacle(unit);
  if (obstacle == nullptr) return kernels;
  if (backend == Backend::simd)
    fail("no SIMD kernel takes this unit: ", obstacle, "; use the back end auto or reference");
  return nullptr;
}

Engine::Engine(const Unit& unit, const simd::Kernels* kernels, const Shape& largest, Meter& meter,
               Observer* observer, Memory* memory)
    : lanes_(kernels != nullptr ? kernels->lanes : 1), meter_(meter), observer_(observer) {
  if (kernels != nullptr) simd_.emplace(*kernels, unit, largest, meter, memory);
}

Tile Engine::tile(const Window& window) const {
  return {window.origin, window.shape.rows, window.shape.columns, round_up(window.shape.columns, lanes_)};
}

void Engine::run(const Inputs& inputs, const Tile& tile, const Segment& segment, double* accumulators,
                 const simd::Packed& packed) {
  if (simd_) return simd_->run(inputs, tile, segment, accumulators, packed);
  const Format& format = inputs.unit.model.accumulation.format;
  // A long chain runs in stretches, so that it can be watched and stopped.
  const Index stretch = round_up(Index{1} << 16, inputs.unit.k);
  for (Index i = 0; i < tile.rows; ++i) {
    for (Index j = 0; j < tile.columns; ++j) {
      double& c = accumulators[i * tile.stride + j];
      Code code = from_double(format, c);
      for (Index offset = 0; offset < segment.padded; offset += stretch) {
        const Segment part = segment.part(offset, stretch);
        code = run_chain(inputs, tile.position(i, j), part, code, observer_);
        meter_.add(part.length);
      }
      c = to_double(format, code);
    }
  }
}

void start_tile(const Tile& tile, const Source* c, double* values) {
  std::fill_n(values, tile.size(), 0.0);
  if (c == nullptr) return;
  const Carrier given(c->view.format);
  const Carrier accumulator(c->format);
  for (Index i = 0; i < tile.rows; ++i, values += tile.stride) {
    read_row(c->view, tile.position(i, 0), tile.columns, [&](Index j, Code code) {
      values[j] = accumulator.widen(c->conversion ? accumulator.narrow(given.widen(code)) : code);
    });
  }
}

void store_tile(const Tile& tile, const double* values, const MutableMatrixView& d, const Carrier& out,
                const Conversion& how, const std::optional<Code>& nan) {
  const bool to_nearest = how.rounding == Rounding::rne;
  const bool as_floats = to_nearest && how.overflow != Overflow::saturate && how.subnormals &&
                         d.strides.column == 1 && d.format == f32;
  const bool as_integers = d.strides.column == 1 && d.format == s32;
  for (Index i = 0; i < tile.rows; ++i, values += tile.stride) {
    if (as_floats && store_as_floats(values, tile.columns, d.address({0, i, 0}))) continue;
    if (as_integers && store_as_integers(values, tile.columns, d.address({0, i, 0}))) continue;
    write_row(d, {0, i, 0}, tile.columns, [&, carrier = out](Index j) {
      if (std::isnan(values[j]) && nan) return *nan;
      return to_nearest ? carrier.narrow(values[j], how)
                        : carrier.narrow(values[j], conversion_at(how, tile.position(i, j)));
    });
  }
}

}  // namespace tcnum::detail
