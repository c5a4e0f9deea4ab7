#include "hardware/form.hpp"

#include <algorithm>

#include "model/traits.hpp"
#include "support/text.hpp"
#include "tcnum/device.hpp"

namespace tcnum {
namespace detail {
namespace {

/// The catalog's own row, whatever was changed in the caller's copy.
const Instruction& runnable_row(const Instruction& row) {
  constexpr std::string_view runnable = "mma, mma.sp, wmma, wgmma and wgmma.sp";
  if (ptx_family(row) == PtxFamily::tcgen05)
    fail(row.name, " cannot be run: tcnum does not drive tcgen05, which works in tensor memory; it runs ",
         runnable);
  if (!has_ptx(row)) fail(row, " has no PTX; tcnum runs NVIDIA's ", runnable);
  return find_instruction(row.architecture, Query{.name = row.name});
}

int capability_of(const Instruction& row, std::string_view wanted) {
  const std::vector<std::string>& targets = find_architecture(row.architecture).targets;
  const std::string target(std::ranges::count(targets, wanted) > 0 ? wanted : targets.front());
  return std::stoi(target.substr(target.find('_') + 1));
}

/// `lines` of `length` elements, one after another. They are rows, unless the tile is `transposed`.
Fragment tile_in_memory(int lines, int length, const Format& format, bool transposed = false) {
  const int register_bytes = std::max(4, format.bytes());
  Fragment tile{warp_size, lines * length * format.bytes() / register_bytes / warp_size, register_bytes};
  for (int i = 0; i < lines * length; ++i)
    tile.cells.push_back(transposed ? TileCell{i % length, i / length} : TileCell{i / length, i % length});
  return tile;
}

Fragments tiles_in_memory(const Instruction& row) {
  const Model& model = row.model;
  const int length = row.k / elements_per_byte(row);
  return {row.m,
          row.n,
          elements_per_byte(row),
          tile_in_memory(row.m, length, model.a),
          tile_in_memory(row.n, length, model.b, true),
          tile_in_memory(row.m, row.n, c_format(model.accumulation)),
          tile_in_memory(row.m, row.n, d_format(model.accumulation))};
}

}  // namespace

Form::Form(const Instruction& instruction, std::string_view target)
    : row(runnable_row(instruction)),
      family(ptx_family(row)),
      capability(capability_of(row, target)),
      ordered_metadata(capability >= 100),
      layout(family == PtxFamily::wmma ? tiles_in_memory(row) : fragments_of(row)) {}

const Fragment& Form::fragment(Role role) const {
  return *std::array{&layout.a,       &layout.metadata, &layout.a_scale, &layout.b,
                     &layout.b_scale, &layout.c,        &layout.d}[role];
}

std::string Form::opcode(int n) const {
  std::string types = row.name.substr(row.name.find('.', row.name.find(concat(".m", row.m, "n")) + 1));
  const std::string shape = concat(".m", row.m, "n", family == PtxFamily::wgmma ? n : row.n, "k", row.k);
  const char* sparse = !row.is_sparse() ? "" : ordered_metadata ? ".sp::ordered_metadata" : ".sp";
  if (family == PtxFamily::wgmma) return concat("wgmma.mma_async", sparse, ".sync.aligned", shape, types);
  if (family == PtxFamily::mma) return concat("mma", sparse, ".sync.aligned", shape, ".row.col", types);
  if (const Accumulation& sums = row.model.accumulation; row.model.a == f16)
    types = concat(".", d_format(sums), ".", c_format(sums));
  return concat("wmma.mma.sync.aligned.row.col", shape, types);
}

}  // namespace detail

bool has_ptx(const Instruction& instruction) {
  const detail::PtxFamily family = detail::ptx_family(instruction);
  return family != detail::PtxFamily::tcgen05 && family != detail::PtxFamily::none;
}

}  // namespace tcnum
