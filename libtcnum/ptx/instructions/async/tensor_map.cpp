// The instructions with which a kernel builds a tensor map.
#include "ptx/instructions/async/descriptor.hpp"
#include "ptx/instructions/async/rows.hpp"

namespace tcnum::ptx::detail {
namespace {

struct MapField {
  std::string_view name;
  int dimensions;  ///< For how many it has a value, or 0 if it has one for all.
  std::uint64_t largest;
  void (*set)(Descriptor&, int dimension, std::uint64_t value);
};

/// PTX numbers three of the types otherwise than the driver does.
Descriptor::Element element_numbered(std::uint64_t number) {
  using enum TiledTensor::Element;
  return number == 8    ? f32_ftz
         : number == 9  ? f64
         : number == 10 ? bf16
                        : static_cast<Descriptor::Element>(number);
}

template <auto member>
void set_field(Descriptor& map, int /*dimension*/, std::uint64_t value) {
  map.*member = static_cast<std::remove_reference_t<decltype(map.*member)>>(value);
}

template <auto member, std::uint64_t less = 0>
void set_item(Descriptor& map, int dimension, std::uint64_t value) {
  auto& item = (map.*member)[dimension];
  item = static_cast<std::remove_reference_t<decltype(item)>>(value - less);
}

constexpr MapField map_fields[] = {
    {"global_address", 0, UINT64_MAX, set_field<&Descriptor::address>},
    {"rank", 0, UINT32_MAX, set_field<&Descriptor::last_dimension>},
    {"box_dim", most_dimensions, UINT32_MAX, set_item<&Descriptor::box>},
    {"global_dim", most_dimensions, UINT32_MAX, set_item<&Descriptor::last_index, 1>},
    {"global_stride", most_dimensions - 1, UINT64_MAX, set_item<&Descriptor::strides>},
    {"element_stride", most_dimensions, UINT32_MAX, set_item<&Descriptor::skipped, 1>},
    {"elemtype", 0, 15,
     [](Descriptor& map, int, std::uint64_t value) { map.element = element_numbered(value); }},
    {"interleave_layout", 0, 2, set_field<&Descriptor::interleave>},
    {"swizzle_mode", 0, 3, set_field<&Descriptor::swizzle>},
    {"swizzle_atomicity", 0, 3, set_field<&Descriptor::atom>},
    {"fill_mode", 0, 1, set_field<&Descriptor::fills_with_nan>},
};

void tensormap_replace(Decoder& d) {
  d.require(90);
  d.ignore({"tile", "b1024"});
  const MapField* field = std::ranges::find_if(map_fields, [&](const MapField& f) { return d.take(f.name); });
  if (field == std::end(map_fields)) d.refuse("names no field");
  const Type type = d.take_type({Type::b32, Type::b64});
  OperandList operands(d);
  const Pointer pointer = operands.pointer(d.take_space());
  const std::int64_t dimension = field->dimensions == 0 ? 0 : d.immediate();
  if (dimension < 0 || dimension >= std::max(field->dimensions, 1)) d.refuse("has no dimension ", dimension);
  if (field->largest < UINT32_MAX &&
      (d.peek().kind != Term::Kind::integer || d.peek().value > field->largest))
    d.refuse("needs a number from 0 to ", field->largest);
  const std::size_t source = operands.source(type);

  operands.emit_for_each_lane([=](Warp& warp, const Step& step, int lane) {
    const std::uint64_t address = pointer.read(warp, step)[lane];
    require_multiple(address, alignof(TensorMap), "a tensor map's address");
    Descriptor map;
    const std::span bytes = std::as_writable_bytes(std::span(&map, 1));
    warp.load(pointer.space, address, lane, bytes);
    field->set(
        map, static_cast<int>(dimension),
        type == Type::b64 ? warp.read<std::uint64_t>(step[source])[lane] : word_of(warp, step[source], lane));
    warp.store(pointer.space, address, lane, bytes);
  });
}

void tensormap_cp_fenceproxy(Decoder& d) {
  d.require(90);
  d.ignore({"global", "shared::cta", "tensormap::generic", "sync", "aligned"});
  d.take_ordering();
  OperandList operands(d);
  const Pointer to = operands.pointer(Space::global);
  const Pointer from = operands.pointer(Space::shared);
  if (d.immediate() != sizeof(TensorMap)) d.refuse("copies 128 bytes");
  const auto copy = [=](Warp& warp, const Step& step) {
    const int lane = warp.culprit = std::countr_zero(warp.active);
    const std::uint64_t address = to.read(warp, step)[lane];
    require_multiple(address, alignof(TensorMap), "a tensor map's address");
    TensorMap map;
    warp.load(from.space, from.read(warp, step)[lane], lane, map.bytes);
    warp.store(to.space, address, lane, map.bytes);
  };
  operands.emit(copy).is_aligned = true;
}

}  // namespace

Rows tensor_map_rows() {
  return {{"tensormap.replace", tensormap_replace}, {"tensormap.cp_fenceproxy", tensormap_cp_fenceproxy}};
}

}  // namespace tcnum::ptx::detail
