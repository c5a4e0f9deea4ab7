// cp.async, by which each thread copies up to 16 bytes to shared memory.
#include "ptx/instructions/async/groups.hpp"
#include "ptx/instructions/async/rows.hpp"

namespace tcnum::ptx::detail {
namespace {

/// How many bytes to read: all, a number, or none if a predicate holds.
Operand take_source_size(Decoder& d, std::uint32_t size, bool is_given) {
  if (!is_given) return d.constant(Type::u32, size);
  if (d.peek().kind != Term::Kind::reg || d.register_type(d.peek()) != Type::pred) return d.source(Type::u32);
  const Operand chosen = d.temporary(Type::u32);
  d.emit_lanewise({chosen, d.source(Type::pred)}, [size](bool ignores) { return ignores ? 0 : size; });
  return Decoder::as_source(chosen);
}

void cp_async(Decoder& d) {
  d.require(80);
  const bool is_cached = d.take_one({"ca", "cg"}) == "ca";
  if (d.take_space() != Space::shared || d.take_space() != Space::global)
    d.refuse("copies from .global to .shared");

  OperandList operands(d);
  const Pointer to = operands.pointer(Space::shared);
  const Pointer from = operands.pointer(Space::global);
  const std::int64_t given = d.immediate();
  if (given != 16 && !(is_cached && (given == 4 || given == 8))) d.refuse("cannot copy ", given, " bytes");
  const auto size = static_cast<std::uint32_t>(given);
  const std::size_t hints = d.operation().has("L2::cache_hint") ? 1 : 0;
  const std::size_t source_size =
      operands.add(take_source_size(d, size, d.operation().operands.size() > 3 + hints));
  skip_cache_hint(d);

  operands.emit([=](Warp& warp, const Step& step) {
    const Lanes<std::uint64_t> destinations = to.read(warp, step);
    const Lanes<std::uint64_t> sources = from.read(warp, step);
    const Accessor by = warp.part<SmallCopies>().copier(warp);
    for_each_lane(warp.active, [&](int lane) {
      warp.culprit = lane;
      const std::uint32_t count = word_of(warp, step[source_size], lane);
      if (count > size) fault(FaultKind::misuse, "reads ", count, " bytes for a copy of ", size);
      std::array<std::byte, 16> bytes{};
      if (count != 0) {
        require_multiple(sources[lane], size, "a global address");
        const std::byte* const source = warp.worker.memory.to_read(sources[lane], count);
        // The usual size needs no call.
        count == 16 ? std::memcpy(bytes.data(), source, 16) : std::memcpy(bytes.data(), source, count);
      }
      require_multiple(destinations[lane], size, "a shared address");
      warp.block.shared.write(without_rank(destinations[lane]), std::span(bytes).first(size), by);
    });
  });
}

/// Without .noinc it first raises the pending count, which its arrival then lowers again.
void cp_async_mbarrier_arrive(Decoder& d) {
  d.require(80);
  const bool counts = d.take("noinc");
  d.take_type({Type::b64});
  OperandList operands(d);
  const Pointer pointer = operands.pointer(d.take_space());
  operands.emit([=](Warp& warp, const Step& step) {
    const Epoch copies = warp.part<SmallCopies>().close(warp);
    for_each_mbarrier(warp, step, pointer, [&](Mbarrier& barrier, int) {
      barrier.carry(copies);
      if (counts) barrier.arrive(warp);
    });
  });
}

}  // namespace

Rows small_copy_rows() {
  return {
      {"cp.async", cp_async},
      {"cp.async.mbarrier.arrive", cp_async_mbarrier_arrive},
      {"cp.async.commit_group", commit_group<SmallCopies>},
      {"cp.async.wait_group", [](Decoder& d) { wait_group<SmallCopies>(d, d.immediate()); }},
      {"cp.async.wait_all",
       [](Decoder& d) {
         commit_group<SmallCopies>(d);
         wait_group<SmallCopies>(d, 0);
       }},
  };
}

}  // namespace tcnum::ptx::detail
