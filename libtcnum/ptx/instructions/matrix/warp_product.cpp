#include "ptx/instructions/matrix/warp_product.hpp"

#include "model/traits.hpp"

namespace tcnum::ptx::detail {
namespace {

struct HeldOperand {
  OperandRun registers;
  OperandLayout layout;

  MatrixView tile(const Warp& warp, const Step& step, TileRoom& room) const {
    return layout.gather(warp, registers.in(step), room.bytes.data());
  }
};

/// Block scales come with selectors, {byte, thread}, that may be known only when the instruction runs.
struct HeldScales {
  OperandRun registers;
  const Fragment* fragment = nullptr;
  Side side = Side::a;

  MatrixView tile(const Warp& warp, const Step& step, const Instruction& row, TileRoom& room) const {
    const std::span<const Operand> own = registers.in(step);
    const int byte = warp.first<std::uint16_t>(own[1]);
    const int thread = warp.first<std::uint16_t>(own[2]);
    const int threads = threads_selected(*fragment);
    const int blocks = row.k / row.model.scaling->block;
    if (byte % blocks != 0 || byte + blocks > 4 || (thread + 1) * threads > 4) {
      fault(FaultKind::misuse, "selects the scales of ", side == Side::a ? "A" : "B", " with {", byte, ", ",
            thread, "}, which is not valid for its form");
    }
    return OperandLayout(*fragment, row.model.scaling->format, side, thread * threads, byte)
        .gather(warp, own.first(1), room.bytes.data());
  }
};

struct WarpProduct {
  MatrixUnit by;
  SumLayout c_layout;
  SumLayout d_layout;
  OperandRun c = {};
  OperandRun d = {};
  HeldOperand a = {};
  HeldOperand b = {};
  HeldOperand metadata = {};
  HeldScales a_scale = {};
  HeldScales b_scale = {};

  void operator()(Warp& warp, const Step& step) const {
    std::array<TileRoom, 5> rooms;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    OperandTiles tiles{a.tile(warp, step, rooms[0]), b.tile(warp, step, rooms[1])};
    if (by.row->is_sparse()) tiles.metadata = metadata.tile(warp, step, rooms[2]);
    if (by.row->model.scaling) {
      tiles.a_scale = a_scale.tile(warp, step, *by.row, rooms[3]);
      tiles.b_scale = b_scale.tile(warp, step, *by.row, rooms[4]);
    }
    alignas(64) std::array<double, 256> sums;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    c_layout.gather(warp, c.in(step), sums.data());
    multiply_tiles(warp, by, tiles, sums.data());
    d_layout.scatter(sums.data(), d.in(step), warp);
  }
};

}  // namespace

OperandLayout take_metadata_layout(Decoder& in, const Fragment& metadata) {
  const int threads = threads_selected(metadata);
  return {metadata, u8, Side::a, take_selector(in, "a selector", 4 / threads) * threads};
}

void emit_warp_product(Decoder& in, const MatrixUnit& by, const Fragments& fragments) {
  const Model& model = by.row->model;
  std::vector<Operand> operands;
  const auto take = [&](const Fragment& fragment) {
    return append(operands, in.sources(register_type(fragment), fragment.registers));
  };
  const auto take_scales = [&](const Fragment& fragment, Side side) {
    const OperandRun scales = take(fragment);
    const OperandRun selectors = append(operands, in.sources(Type::u16, 2));
    return HeldScales{{scales.first, scales.count + selectors.count}, &fragment, side};
  };
  WarpProduct product{by,
                      {fragments.c, tcnum::detail::c_format(model.accumulation)},
                      {fragments.d, tcnum::detail::d_format(model.accumulation)}};
  product.d = append(operands, in.results(register_type(fragments.d), fragments.d.registers));
  product.a = {take(fragments.a), {fragments.a, model.a, Side::a}};
  product.b = {take(fragments.b), {fragments.b, model.b, Side::b}};
  product.c = take(fragments.c);
  if (by.row->is_sparse())
    product.metadata = {take(fragments.metadata), take_metadata_layout(in, fragments.metadata)};
  if (model.scaling) {
    product.a_scale = take_scales(fragments.a_scale, Side::a);
    product.b_scale = take_scales(fragments.b_scale, Side::b);
  }
  emit_for_whole_warp(in, std::move(operands), std::move(product));
}

}  // namespace tcnum::ptx::detail
