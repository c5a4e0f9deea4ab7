// cp.async.bulk and cp.reduce.async.bulk, by which one thread copies a stretch of memory.
#include "ptx/instructions/async/delivery.hpp"
#include "ptx/instructions/async/groups.hpp"
#include "ptx/instructions/async/reduction.hpp"

namespace tcnum::ptx::detail {
namespace {

constexpr std::uint32_t bulk_granule = 16;

struct BulkCopy {
  Pointer to;
  Pointer from;
  std::size_t size = 0;
  std::optional<Reducer> reduction;

  std::uint32_t bytes(const Warp& warp, const Step& step, int lane) const {
    const std::uint32_t count = word_of(warp, step[size], lane);
    require_multiple(count, bulk_granule, "a size");
    return count;
  }
  std::uint64_t global(const Pointer& pointer, const Warp& warp, const Step& step, int lane) const {
    const std::uint64_t address = pointer.read(warp, step)[lane];
    require_multiple(address, bulk_granule, "a global address");
    return address;
  }
};

void bulk_copy_to_shared(Decoder& d, OperandList& operands, const BulkCopy& copy) {
  if (copy.reduction && !copy.reduction->format.is_integer())
    d.refuse("reduces only integers in shared memory");
  const Delivery delivery = Delivery::take(d, operands, copy.to.space);
  skip_cache_hint(d);
  operands.emit_for_each_lane([=](Warp& warp, const Step& step, int lane) {
    const std::uint32_t bytes = copy.bytes(warp, step, lane);
    const auto read = [&](const Accessor& by) -> std::span<const std::byte> {
      if (copy.from.space == Space::global)
        return {warp.worker.memory.to_read(copy.global(copy.from, warp, step, lane), bytes), bytes};
      const SharedPlace from = copy.from.place(warp, step, lane, bulk_granule);
      return from.block.shared.read(from.address, bytes, by);
    };
    const auto write = [&](const SharedPlace& to, const Accessor& by) {
      if (bytes != 0) write_or_reduce(copy.reduction, to, read(by), by);
    };
    delivery.run(warp, step, lane, copy.to.place(warp, step, lane, bulk_granule), bytes, write);
  });
}

void bulk_copy_to_global(Decoder& d, OperandList& operands, const BulkCopy& copy) {
  if (!d.take("bulk_group")) d.refuse("needs .bulk_group");
  skip_cache_hint(d);
  const bool is_masked = d.take("cp_mask");
  if (is_masked) d.require(100);
  const std::size_t byte_mask = operands.add(is_masked ? d.source(Type::b16) : d.constant(Type::b16, 0xFFFF));

  operands.emit_for_each_lane([=](Warp& warp, const Step& step, int lane) {
    const std::uint32_t bytes = copy.bytes(warp, step, lane);
    if (bytes == 0) return;
    const SharedPlace from = copy.from.place(warp, step, lane, bulk_granule);
    const std::span source =
        from.block.shared.read(from.address, bytes, warp.part<BulkCopies>().copier(warp));
    std::byte* to = warp.worker.memory.to_write(copy.global(copy.to, warp, step, lane), bytes);
    if (is_masked) {
      const std::uint32_t chosen = word_of(warp, step[byte_mask], lane);
      for (std::uint32_t at = 0; at < bytes; ++at) {
        if ((chosen >> at % bulk_granule & 1) != 0) to[at] = source[at];
      }
    } else {
      write_or_reduce(warp, copy.reduction, to, source);
    }
    warp.changed();
  });
}

void bulk_copy(Decoder& d, const std::optional<Reducer>& reduction) {
  d.require(90);
  const Space to = d.take_space();
  const Space from = d.take_space();
  const bool is_known = from == Space::shared ? to == Space::global || to == Space::shared_cluster
                                              : from == Space::global && to >= Space::shared && !reduction;
  if (!is_known) d.refuse("cannot copy between these spaces");
  OperandList operands(d);
  const BulkCopy copy{operands.pointer(to), operands.pointer(from), operands.source(Type::u32), reduction};
  (to == Space::global ? bulk_copy_to_global : bulk_copy_to_shared)(d, operands, copy);
}

void bulk_prefetch(Decoder& d) {
  d.require(90);
  d.ignore(
      {"L2", "global", "L2::cache_hint", "tensor", "1d", "2d", "3d", "4d", "5d", "tile", "tile::gather4"});
  while (d.has_operand()) d.next();
  d.emit({}, [](Warp&, const Step&) {});
}

}  // namespace

Rows bulk_copy_rows() {
  return {
      {"cp.async.bulk", [](Decoder& d) { bulk_copy(d, std::nullopt); }},
      {"cp.reduce.async.bulk", [](Decoder& d) { bulk_copy(d, take_reducer(d)); }},
      {"cp.async.bulk.prefetch", bulk_prefetch},
      {"cp.async.bulk.commit_group", commit_group<BulkCopies>},
      {"cp.async.bulk.wait_group",
       [](Decoder& d) {
         d.take("read");
         wait_group<BulkCopies>(d, d.immediate());
       }},
  };
}

}  // namespace tcnum::ptx::detail
