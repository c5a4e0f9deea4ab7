// st.async and red.async, by which a thread hands a few bytes to another block; and st.bulk.
#include "ptx/instructions/async/delivery.hpp"
#include "ptx/instructions/async/reduction.hpp"

namespace tcnum::ptx::detail {
namespace {

/// The registers that one thread stores.
struct StoredValues {
  std::size_t first = 0;
  std::size_t count = 0;
  std::size_t width = 0;

  std::uint32_t size() const { return static_cast<std::uint32_t>(count * width); }
  std::array<std::byte, 16> read(const Warp& warp, const Step& step, int lane) const {
    std::array<std::byte, 16> bytes{};
    for (std::size_t i = 0; i < count; ++i)
      std::memcpy(&bytes[i * width], warp.bytes(step[first + i], lane), width);
    return bytes;
  }
};

void store_async(Decoder& d, Type type, const std::optional<Reducer>& reduction) {
  d.require(90);
  d.take_ordering();
  d.take("mmio");
  const Space space = d.take_space();
  const std::size_t count = take_vector(d);
  OperandList operands(d);
  const Pointer to = operands.pointer(space);
  const StoredValues values{to.operand + 1, count, static_cast<std::size_t>(bytes_of(type))};
  if (values.size() > 16 || values.width > 8) d.refuse("stores too many bytes");
  for (const Operand& operand : d.sources(type, count)) operands.add(operand);

  if (!d.has_operand()) {
    d.require(100);
    return operands.emit_for_each_lane([=](Warp& warp, const Step& step, int lane) {
      const std::uint64_t address = to.read(warp, step)[lane];
      require_multiple(address, values.size(), "a global address");
      const std::array bytes = values.read(warp, step, lane);
      std::byte* memory = warp.worker.memory.to_write(address, values.size());
      write_or_reduce(warp, reduction, memory, std::span(bytes).first(values.size()));
      warp.changed();
    });
  }

  const Delivery delivery = Delivery::take(d, operands, space);
  operands.emit_for_each_lane([=](Warp& warp, const Step& step, int lane) {
    const std::array all = values.read(warp, step, lane);
    const std::span bytes = std::span(all).first(values.size());
    const auto write = [&](const SharedPlace& place, const Accessor& by) {
      write_or_reduce(reduction, place, bytes, by);
    };
    delivery.run(warp, step, lane, to.place(warp, step, lane, values.size()), values.size(), write);
  });
}

void red_async(Decoder& d) {
  const Reducer reduction = take_reducer(d);
  if (!reduction.format.is_integer()) d.refuse("reduces only integers");
  store_async(d, reduction.format.bytes() == 8 ? Type::b64 : Type::b32, reduction);
}

void st_bulk(Decoder& d) {
  d.require(100);
  d.take("weak");
  OperandList operands(d);
  const Pointer to = operands.pointer(d.take_space());
  const std::size_t size = operands.source(Type::u32);
  if (d.immediate() != 0) d.refuse("stores only zeros");
  operands.emit_for_each_lane([=](Warp& warp, const Step& step, int lane) {
    const std::uint32_t bytes = word_of(warp, step[size], lane);
    require_multiple(bytes, 8, "a size");
    const SharedPlace place = to.place(warp, step, lane, 8);
    const std::vector<std::byte> zeros(place.block.shared.unwatched(place.address, bytes).size());
    if (place.block.shared.write(place.address, zeros, warp.accessor())) warp.changed();
  });
}

}  // namespace

Rows remote_store_rows() {
  return {
      {"st.async", [](Decoder& d) { store_async(d, d.take_type(), std::nullopt); }},
      {"red.async", red_async},
      {"st.bulk", st_bulk},
  };
}

}  // namespace tcnum::ptx::detail
