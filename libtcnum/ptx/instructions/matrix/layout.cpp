#include "ptx/instructions/matrix/layout.hpp"

#include <set>

#include "format/carrier.hpp"
#include "support/vectorised.hpp"

namespace tcnum::ptx::detail {
namespace {

/// The cells of the first warp's registers, in their order.
std::vector<TileCell> cells_of_first_warp(const Fragment& fragment) {
  std::vector<TileCell> cells;
  for (int index = 0; index < fragment.registers; ++index) {
    const auto first =
        fragment.cells.begin() + Index{index} * fragment.threads * fragment.elements_per_register();
    cells.insert(cells.end(), first, first + Index{warp_size} * fragment.elements_per_register());
  }
  return cells;
}

Shape extent_of(const std::vector<TileCell>& cells) {
  Shape shape;
  for (const TileCell& cell : cells)
    shape = {1, std::max<Index>(shape.rows, cell.row + 1), std::max<Index>(shape.columns, cell.column + 1)};
  return shape;
}

template <std::size_t bytes>
void gather_runs(const std::byte* from, std::span<const std::uint16_t> sources, std::byte* to) {
  for (std::size_t n = 0; n < sources.size(); ++n) std::memcpy(to + n * bytes, from + sources[n], bytes);
}

template <class T>
void widen_as(const std::byte* codes, int count, double* sums) {
  for (int n = 0; n < count; ++n) {
    T value;
    std::memcpy(&value, codes + n * sizeof value, sizeof value);
    sums[n] = value;
  }
}

template <class T>
void narrow_as(const double* sums, int count, std::byte* codes) {
  for (int n = 0; n < count; ++n) {
    const auto value = static_cast<T>(sums[n]);
    std::memcpy(codes + n * sizeof value, &value, sizeof value);
  }
}

constexpr int run_of_sums = 8;
using PairedSums = std::array<double, std::size_t{2} * warp_size>;

template <class T>
void gather_pairs(const Warp& warp, std::span<const Operand> registers, const std::uint16_t* run,
                  double* sums) {
  tcnum::detail::vectorised([&warp, registers, run, sums] {
    for (std::size_t n = 0; n < registers.size(); n += 2) {
      const Lanes<T> even = warp.read<T>(registers[n]);
      const Lanes<T> odd = warp.read<T>(registers[n + 1]);
      PairedSums pairs;
      for (std::size_t lane = 0; lane < warp_size; ++lane) {
        pairs[2 * lane] = even[lane];
        pairs[2 * lane + 1] = odd[lane];
      }
      for (std::size_t i = 0; i < pairs.size() / run_of_sums; ++i)
        std::memcpy(sums + run[n * 4 + i], &pairs[i * run_of_sums], run_of_sums * sizeof(double));
    }
  });
}

template <class T>
void scatter_pairs(const double* sums, const std::uint16_t* run, std::span<const Operand> registers,
                   Warp& warp) {
  tcnum::detail::vectorised([&warp, registers, run, sums] {
    for (std::size_t n = 0; n < registers.size(); n += 2) {
      PairedSums pairs;
      for (std::size_t i = 0; i < pairs.size() / run_of_sums; ++i)
        std::memcpy(&pairs[i * run_of_sums], sums + run[n * 4 + i], run_of_sums * sizeof(double));
      Lanes<T> even;
      Lanes<T> odd;
      for (std::size_t lane = 0; lane < warp_size; ++lane) {
        even[lane] = static_cast<T>(pairs[2 * lane]);
        odd[lane] = static_cast<T>(pairs[2 * lane + 1]);
      }
      std::memcpy(warp.slots_to_write(registers[n]), &even, sizeof even);
      std::memcpy(warp.slots_to_write(registers[n + 1]), &odd, sizeof odd);
    }
  });
}

/// The most elements that one register of a warp has.
constexpr int most_per_register = 2 * warp_size;

}  // namespace

void copy_registers(const Warp& warp, std::span<const Operand> registers, std::byte* to) {
  for (const Operand& operand : registers) {
    for (int n = 0; n < operand.slots; ++n, to += sizeof(Slot))
      std::memcpy(to, warp.slots(operand) + n, sizeof(Slot));
  }
}

void fill_registers(Warp& warp, std::span<const Operand> registers, const std::byte* from) {
  for (const Operand& operand : registers) {
    for (int n = 0; n < operand.slots; ++n, from += sizeof(Slot))
      std::memcpy(warp.slots_to_write(operand) + n, from, sizeof(Slot));
  }
}

OperandLayout::OperandLayout(const Fragment& fragment, const Format& format, Side side, int threads_on,
                             int bytes_on) {
  std::vector<TileCell> cells = cells_of_first_warp(fragment);
  for (TileCell& cell : cells) {
    if (side == Side::b) std::swap(cell.row, cell.column);
  }
  const Shape shape = extent_of(cells);
  tile_ = {nullptr, format, shape, Strides::row_major(shape)};

  // Where several elements hold a cell, the first is read.
  const int element_bytes = format.bytes();
  std::vector<int> sources(shape.size());
  for (auto n = static_cast<int>(cells.size()) - 1; n >= 0; --n) {
    sources[cells[n].row * shape.columns + cells[n].column] =
        n * element_bytes + threads_on * fragment.register_bytes + bytes_on;
  }
  const auto has_runs_of = [&](std::size_t length) {
    for (std::size_t n = 1; n < sources.size(); ++n) {
      if (n % length != 0 && sources[n] != sources[n - 1] + element_bytes) return false;
    }
    return true;
  };
  std::size_t run = 16 / element_bytes;
  while (!has_runs_of(run)) run /= 2;
  run_bytes_ = run * element_bytes;
  for (std::size_t n = 0; n < sources.size(); n += run)
    sources_.push_back(static_cast<std::uint16_t>(sources[n]));
}

MatrixView OperandLayout::gather(const Warp& warp, std::span<const Operand> registers, std::byte* to) const {
  TileRoom held;
  copy_registers(warp, registers, held.bytes.data());
  static constexpr std::array gatherers{gather_runs<1>, gather_runs<2>, gather_runs<4>, gather_runs<8>,
                                        gather_runs<16>};
  gatherers[std::countr_zero(run_bytes_)](held.bytes.data(), sources_, to);
  return {to, tile_.format, tile_.shape, tile_.strides};
}

int threads_selected(const Fragment& fragment) {
  std::set<std::pair<int, int>> firsts;
  for (int thread = 0; thread < 4; ++thread)
    firsts.emplace(fragment.at(thread, 0).row, fragment.at(thread, 0).column);
  return static_cast<int>(firsts.size());
}

SumLayout::SumLayout(const Fragment& fragment, const Format& format, int repeats) : format_(format) {
  const std::vector<TileCell> cells = cells_of_first_warp(fragment);
  const Index columns = extent_of(cells).columns;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    for (const TileCell& cell : cells)
      places_.push_back(static_cast<std::uint16_t>((cell.row * repeats + repeat) * columns + cell.column));
  }
  for (int n = 0; format.bytes() == 4 && n < size(); ++n) {
    const std::uint16_t place =
        places_[n / (2 * warp_size) * 2 * warp_size + n % 2 * warp_size + n / 2 % warp_size];
    if (n % run_of_sums == 0) runs_.push_back(place);
    if (place != runs_.back() + n % run_of_sums) {
      runs_.clear();
      break;
    }
  }
}

void SumLayout::gather(const Warp& warp, std::span<const Operand> registers, double* sums) const {
  if (!runs_.empty())
    return (format_ == f32 ? gather_pairs<float> : gather_pairs<std::int32_t>)(warp, registers, runs_.data(),
                                                                               sums);
  const int each = size() / static_cast<int>(registers.size());
  const std::uint16_t* place = places_.data();
  for (const Operand& operand : registers) {
    std::array<double, most_per_register> values;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    widen_sums(format_, reinterpret_cast<const std::byte*>(warp.slots(operand)), each, values.data());
    for (int n = 0; n < each; ++n) sums[*place++] = values[n];
  }
}

void SumLayout::scatter(const double* sums, std::span<const Operand> registers, Warp& warp) const {
  if (!runs_.empty())
    return (format_ == f32 ? scatter_pairs<float> : scatter_pairs<std::int32_t>)(sums, runs_.data(),
                                                                                 registers, warp);
  const int each = size() / static_cast<int>(registers.size());
  const std::uint16_t* place = places_.data();
  for (const Operand& operand : registers) {
    std::array<double, most_per_register> values;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (int n = 0; n < each; ++n) values[n] = sums[*place++];
    narrow_sums(values.data(), each, format_, reinterpret_cast<std::byte*>(warp.slots_to_write(operand)));
  }
}

void widen_sums(const Format& format, const std::byte* codes, int count, double* sums, int spacing) {
  if (format == f32) return widen_as<float>(codes, count, sums);
  if (format == s32) return widen_as<std::int32_t>(codes, count, sums);
  const tcnum::detail::Carrier carrier(format);
  tcnum::detail::read_row(view(codes, 1, count, spacing == 4 ? f32 : format), {}, count,
                          [&](Index n, tcnum::Code code) { sums[n] = carrier.widen(code); });
}

void narrow_sums(const double* sums, int count, const Format& format, std::byte* codes, int spacing) {
  if (format == f32) return narrow_as<float>(sums, count, codes);
  if (format == s32) return narrow_as<std::int32_t>(sums, count, codes);
  const tcnum::detail::Carrier carrier(format);
  tcnum::detail::write_row(view(codes, 1, count, spacing == 4 ? f32 : format), {}, count,
                           [&](Index n) { return carrier.narrow(sums[n]); });
}

void spread_codes(std::span<std::byte, 16> bytes, int bits) {
  // From the last, so that no code is overwritten before it is read.
  for (int n = 15; n >= 0; --n) {
    std::uint16_t two = 0;
    std::memcpy(&two, &bytes[n * bits / 8], sizeof two);
    bytes[n] = static_cast<std::byte>(two >> n * bits % 8 & ((1 << bits) - 1));
  }
}

}  // namespace tcnum::ptx::detail
