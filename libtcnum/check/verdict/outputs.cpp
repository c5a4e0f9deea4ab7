#include "check/verdict/outputs.hpp"

#include <algorithm>

#include "format/carrier.hpp"
#include "format/random.hpp"

namespace tcnum::detail {

CheckedOutputs::CheckedOutputs(const Shape& shape, const Sample& sample) : shape_(shape) {
  // One output from each of equal stretches, so that none is drawn twice and no part is left out.
  const auto start = [&](Index stretch) {
    return static_cast<Index>(Uint128(stretch) * Uint128(shape.size()) / Uint128(sample.size));
  };
  for (Index n = 0; n < sample.size && sample.size < shape.size(); ++n) {
    const auto length = static_cast<std::uint64_t>(start(n + 1) - start(n));
    places_.push_back(start(n) +
                      static_cast<Index>(mix(sample.seed, static_cast<std::uint64_t>(n)) % length));
  }
}

Index CheckedOutputs::number_at(Index place) const {
  return places_.empty() ? place : std::ranges::lower_bound(places_, place) - places_.begin();
}

std::vector<Code> codes_of(const Matrix& matrix) {
  const Shape row{1, 1, matrix.shape().size()};
  std::vector<Code> codes(row.columns);
  read_row({matrix.view().data, matrix.format(), row, Strides::row_major(row)}, {}, row.columns,
           [&](Index n, Code code) { codes[n] = code; });
  return codes;
}

std::vector<double> values_of(const MatrixView& view) {
  const Carrier carrier(view.format);
  std::vector<double> values;
  values.reserve(view.shape.size());
  for_each_position({view.shape.batches, view.shape.rows, 1}, [&](const Position& row) {
    read_row(view, row, view.shape.columns, [&](Index, Code code) { values.push_back(carrier.widen(code)); });
  });
  return values;
}

}  // namespace tcnum::detail
