// mma: dense, sparse and block-scaled.
#include "format/random.hpp"
#include "ptx/instructions/matrix/warp_product.hpp"
#include "tcnum/registers.hpp"

namespace tcnum::ptx::detail {
namespace {

/// Two registers of f16 m8n8k4, in which each four threads hold 4 x 4 elements.
using QuadHalves = std::array<std::uint16_t, 128>;

QuadHalves transposed_in_quads(const QuadHalves& given) {
  const auto at = [](int lane, int element) { return element / 2 * 64 + lane * 2 + element % 2; };
  QuadHalves turned{};
  for (int lane = 0; lane < warp_size; ++lane) {
    for (int element = 0; element < 4; ++element)
      turned[at(lane, element)] = given[at(lane / 4 * 4 + element, lane % 4)];
  }
  return turned;
}

/// f16 m8n8k4 makes four products at once, and is the one form whose operands may lie either way.
void emit_four_products(Decoder& in, const MatrixUnit& by, const Fragments& fragments, bool turns_a,
                        bool turns_b) {
  Instruction row = *by.row;
  static_cast<Unit&>(row) = *by.unit;
  row.model.accumulation.addend_format = by.row->model.accumulation.addend_format;
  row.model.accumulation.result_format = by.row->model.accumulation.result_format;
  std::vector<Operand> operands;
  const OperandRun d = append(operands, in.results(Type::b32, fragments.d.registers));
  const OperandRun a = append(operands, in.sources(Type::b32, fragments.a.registers));
  const OperandRun b = append(operands, in.sources(Type::b32, fragments.b.registers));
  const OperandRun c = append(operands, in.sources(Type::b32, fragments.c.registers));

  emit_for_whole_warp(in, std::move(operands), [=](Warp& warp, const Step& step) {
    const auto read = [&](const OperandRun& run, bool turns) {
      QuadHalves halves{};
      copy_registers(warp, run.in(step), reinterpret_cast<std::byte*>(halves.data()));
      return turns ? transposed_in_quads(halves) : halves;
    };
    const QuadHalves a_halves = read(a, turns_a);
    const QuadHalves b_halves = read(b, turns_b);
    TileRoom room;
    const std::span<std::byte> sums = room.bytes;
    copy_registers(warp, c.in(step), sums.data());
    Instruction keyed = row;
    keyed.model.seed = tcnum::detail::mix(row.model.seed, next_rounding_key(warp));
    mma_on_registers(keyed,
                     {std::as_bytes(std::span(a_halves)), std::as_bytes(std::span(b_halves)),
                      sums.first(c.count * sizeof(Slot))},
                     sums.first(d.count * sizeof(Slot)));
    fill_registers(warp, d.in(step), sums.data());
  });
}

void decode_mma(Decoder& in) {
  const std::string_view a_order = in.take_one({"row", "col"});
  const std::string_view b_order = in.take_one({"row", "col"});
  const MatrixUnit by = take_unit(in);
  const Fragments& fragments = fragments_of(*by.row);
  if (fragments.tile_columns > by.row->n)
    return emit_four_products(in, by, fragments, a_order == "col", b_order == "row");
  if (a_order != "row" || b_order != "col") in.refuse("takes only .row.col in this shape");
  emit_warp_product(in, by, fragments);
}

}  // namespace

Rows mma_rows() { return {{"mma", decode_mma}}; }

}  // namespace tcnum::ptx::detail
