#include "reference/chain.hpp"

#include <array>
#include <vector>

#include "reference/block.hpp"
#include "support/progress.hpp"

namespace tcnum::detail {
namespace {

Code read_operand(const Source& source, const Position& at, Step step, Index k, Observer* observer) {
  const Code code = source.code(at);
  if (observer == nullptr) return code;
  const Number received = unpack(source.format, code);
  const Number used = report(observer, step, k, unpack(source.view.format, source.view.code(at)), received);
  return used == received ? code : pack(source.format, used);
}

/// The factors of the product at `place`, which counts A's stored elements. From k = `end` on they are
/// padding.
Factors read_factors(const Inputs& inputs, const Position& output, Index place, Index end,
                     Observer* observer) {
  const auto& scaling = inputs.unit.model.scaling;
  const Position in_a{output.batch, output.row, place};
  const bool stored = place < inputs.a.view.shape.columns;
  const Index k = !inputs.a_index ? place : stored ? inputs.sparse_k(in_a) : end;

  Factors factors;
  if (k < end) {
    factors.k = k;
    factors.a = read_operand(inputs.a, in_a, Step::operand_a, k, observer);
    factors.b = read_operand(inputs.b, {output.batch, k, output.column}, Step::operand_b, k, observer);
  }
  if (scaling) {
    // Padding shares the scales of its block, and has scales of 1 where the whole block is padding.
    const Index block = (inputs.a_index ? 2 * place : place) / scaling->block;
    const bool given = block * scaling->block < end;
    const Code one = given ? 0 : pack(scaling->format, finite(false, 1, 0), {.overflow = Overflow::saturate});
    factors.a_scale = given ? inputs.a_scale->code({output.batch, output.row, block}) : one;
    factors.b_scale = given ? inputs.b_scale->code({output.batch, block, output.column}) : one;
  }
  return factors;
}

}  // namespace

Code run_chain(const Inputs& inputs, const Position& output, const Segment& segment, Code c,
               Observer* observer) {
  const Unit& unit = inputs.unit;
  const Model& model = unit.model;
  const Accumulation& accumulation = model.accumulation;

  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): written first.
  std::array<Term, 256> usual_room;  // The catalog's longest block, of single bits.
  std::vector<Term> long_room(model.block_size > std::ssize(usual_room) ? model.block_size : 0);
  const std::span<Term> terms(long_room.empty() ? usual_room.data() : long_room.data(), model.block_size);

  const std::uint64_t output_key = inputs.keys.unit(model, output);
  for (Index offset = 0; offset < segment.padded; offset += unit.block_span()) {
    checkpoint(unit.block_span());
    const Index first = segment.begin + offset;
    Datapath path(model, mix(output_key, static_cast<std::uint64_t>(first)), observer);

    const Number given = unpack(accumulation.format, c);
    Number addend = given;
    if (offset % unit.k == 0) {
      c = held_in(accumulation.addend_format, accumulation.format, c);
      addend = flushed(unpack(accumulation.format, c), accumulation.format, accumulation.addend_subnormals);
    }
    addend = path.report(Step::block, first, given, addend);

    Index place = unit.is_sparse() ? first / 2 : first;
    for (Term& term : terms) {
      term = make_term(path, read_factors(inputs, output, place++, segment.begin + segment.length, observer));
    }
    c = finish_block(path, terms, addend, c, (offset + unit.block_span()) % unit.k == 0);
  }
  return c;
}

}  // namespace tcnum::detail
