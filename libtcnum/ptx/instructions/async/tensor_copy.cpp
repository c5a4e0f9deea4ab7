// cp.async.bulk.tensor and cp.reduce.async.bulk.tensor: the copies of the tensor memory accelerator.
#include "ptx/instructions/async/box.hpp"
#include "ptx/instructions/async/delivery.hpp"
#include "ptx/instructions/async/groups.hpp"
#include "ptx/instructions/async/reduction.hpp"

namespace tcnum::ptx::detail {
namespace {

/// The operand [map, {coordinates}].
struct TensorOperand {
  Pointer map = {};
  int rank = 0;
  Box::Mode mode = Box::Mode::tile;

  static TensorOperand take(Decoder& d, OperandList& operands, std::string_view four_rows) {
    const std::string_view dimensions = d.take_one({"1d", "2d", "3d", "4d", "5d"});
    if (dimensions.empty()) d.refuse("names no rank");
    if (d.take_after("im2col")) d.refuse("is not supported: only tiled tensor maps are");
    TensorOperand tensor{.rank = dimensions[0] - '0'};
    d.take("tile");
    if (d.take(four_rows)) {
      d.require(100);
      if (tensor.rank != 2) d.refuse("needs two dimensions");
      tensor.mode = Box::Mode::four_rows;
    }

    Term term = d.next();
    if (term.kind != Term::Kind::address || term.items.size() < 2) d.refuse("has no coordinates");
    const std::vector<Term> coordinates = term.items[1].kind == Term::Kind::list
                                              ? term.items[1].items
                                              : std::vector(term.items.begin() + 1, term.items.end());
    if (coordinates.size() != tensor.coordinates()) d.refuse("needs ", tensor.coordinates(), " coordinates");
    term.items.resize(1);
    tensor.map = operands.pointer(term, Space::generic);
    for (const Term& coordinate : coordinates) operands.add(d.source(coordinate, Type::s32));
    return tensor;
  }

  std::size_t coordinates() const { return mode == Box::Mode::tile ? rank : 5; }

  Box::Coordinates start(const Warp& warp, const Step& step, int lane) const {
    Box::Coordinates values{};
    for (std::size_t i = 0; i < coordinates(); ++i)
      values[i] = static_cast<std::int32_t>(word_of(warp, step[map.operand + 1 + i], lane));
    return values;
  }

  Descriptor descriptor(Warp& warp, const Step& step, int lane) const {
    const std::uint64_t address = map.read(warp, step)[lane];
    if (warp.resolve(Space::generic, address).first >= Space::local)
      fault(FaultKind::misuse,
            "needs its tensor map in a __grid_constant__ parameter, or in constant or global memory");
    require_multiple(address, alignof(TensorMap), "a tensor map's address");
    TensorMap bytes;
    warp.load(Space::generic, address, lane, bytes.bytes);
    const auto found = std::bit_cast<Descriptor>(bytes);
    if (const std::string flaw = found.flaw(); !flaw.empty())
      fault(FaultKind::misuse, "has a tensor map that is not valid: ", flaw);
    if (found.rank() != rank) fault(FaultKind::misuse, "has a tensor map of ", found.rank(), " dimensions");
    if (warp.grid.card.capability < 100 &&
        (found.element >= Descriptor::Element::b4x16 || found.atom != Descriptor::Atom::bytes16))
      fault(FaultKind::misuse, "has a tensor map whose type or swizzle needs sm_100");
    return found;
  }
};

Format format_of_elements(const Descriptor& map) {
  using Element = Descriptor::Element;
  const auto bits = static_cast<int>(map.element_bits());
  if (!map.is_float())
    return Format::integer(bits, map.element == Element::s32 || map.element == Element::s64);
  return map.element == Element::bf16 ? bf16 : bits == 16 ? f16 : bits == 32 ? f32 : f64;
}

Reducer reduction_for(Reducer::Operator op, const Descriptor& map) {
  const bool flushes =
      map.element == Descriptor::Element::f32_ftz || map.element == Descriptor::Element::tf32_ftz;
  const Reducer reduction{op, format_of_elements(map), flushes};
  const bool compares = op == Reducer::Operator::min || op == Reducer::Operator::max;
  if (!reduction.is_defined() || (map.element == Descriptor::Element::s64 && !compares))
    fault(FaultKind::misuse, "has a tensor map of ", map.element, ", which it cannot reduce");
  return reduction;
}

void tensor_load(Decoder& d, Space space) {
  OperandList operands(d);
  const Pointer to = operands.pointer(space);
  const TensorOperand tensor = TensorOperand::take(d, operands, "tile::gather4");
  Delivery delivery = Delivery::take(d, operands, space);
  const std::string_view group = d.take_one({"cta_group::1", "cta_group::2"});
  if (!group.empty()) d.require(100);
  delivery.is_paired = group == "cta_group::2";
  skip_cache_hint(d);

  operands.emit_for_each_lane([=](Warp& warp, const Step& step, int lane) {
    const Descriptor map = tensor.descriptor(warp, step, lane);
    Box box(map, tensor.mode, tensor.start(warp, step, lane), warp);
    box.read_global();
    delivery.run(warp, step, lane, to.place(warp, step, lane, Box::alignment), box.bytes(),
                 [&](const SharedPlace& place, const Accessor& by) { box.write_shared(place, by); });
  });
}

void tensor_store(Decoder& d, std::optional<Reducer::Operator> op) {
  if (!d.take("bulk_group")) d.refuse("needs .bulk_group");
  OperandList operands(d);
  const TensorOperand tensor = TensorOperand::take(d, operands, "tile::scatter4");
  const Pointer from = operands.pointer(Space::shared);
  skip_cache_hint(d);

  operands.emit_for_each_lane([=](Warp& warp, const Step& step, int lane) {
    const Descriptor map = tensor.descriptor(warp, step, lane);
    const auto reduction = op ? std::optional(reduction_for(*op, map)) : std::nullopt;
    Box box(map, tensor.mode, tensor.start(warp, step, lane), warp);
    box.read_shared(from.place(warp, step, lane, Box::alignment), warp.part<BulkCopies>().copier(warp));
    box.write_global(reduction);
    warp.changed();
  });
}

void tensor_copy(Decoder& d, std::optional<Reducer::Operator> op) {
  d.require(90);
  const Space to = d.take_space();
  const Space from = d.take_space();
  if (to == Space::global && from == Space::shared) return tensor_store(d, op);
  if (to >= Space::shared && from == Space::global && !op) return tensor_load(d, to);
  d.refuse("cannot copy between these spaces");
}

}  // namespace

Rows tensor_copy_rows() {
  return {
      {"cp.async.bulk.tensor", [](Decoder& d) { tensor_copy(d, std::nullopt); }},
      {"cp.reduce.async.bulk.tensor", [](Decoder& d) { tensor_copy(d, Reducer::take_operator(d)); }},
  };
}

}  // namespace tcnum::ptx::detail
