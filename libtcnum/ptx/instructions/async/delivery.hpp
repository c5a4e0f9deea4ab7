// Where a copy into shared memory goes, and which barriers hear of it.
#pragma once

#include "ptx/instructions/async/rows.hpp"

namespace tcnum::ptx::detail {

struct Delivery {
  Pointer barrier;
  std::optional<std::size_t> blocks = {};  ///< The operand with a bit for each block of a multicast.
  /// With .cta_group::2, the barrier may lie in the other block of the destination's pair.
  bool is_paired = false;

  /// Takes the barrier's operand, and that of a multicast.
  static Delivery take(Decoder& d, OperandList& operands, Space space) {
    if (!d.take("mbarrier::complete_tx::bytes")) d.refuse("needs .mbarrier::complete_tx::bytes");
    Delivery delivery{operands.pointer(space == Space::shared ? Space::shared_cluster : space)};
    if (d.take("multicast::cluster")) delivery.blocks = operands.source(Type::b16);
    return delivery;
  }

  /// Calls `write(place, accessor)` for each destination, and reports `bytes` to its barrier.
  void run(Warp& warp, const Step& step, int lane, const SharedPlace& to, std::uint32_t bytes,
           const auto& write) const {
    const SharedPlace named = barrier.place(warp, step, lane, Mbarrier::bytes);
    const auto deliver = [&](const SharedPlace& place, const SharedPlace& reported) {
      Mbarrier& found = Mbarrier::at(warp, reported);
      write(place, found.copier(warp));
      found.expect_bytes(warp, -std::int64_t{bytes});
    };
    const int within_pair = is_paired ? 1 : 0;
    if (blocks) {
      for_each_lane(word_of(warp, step[*blocks], lane) & 0xFFFF, [&](int rank) {
        deliver(to.in_block(rank), named.in_block((rank & ~within_pair) | (named.block.rank & within_pair)));
      });
    } else if ((to.block.rank | within_pair) == (named.block.rank | within_pair)) {
      deliver(to, named);
    } else {
      fault(FaultKind::misuse, "writes to block ", to.block.rank,
            " of its cluster, but its mbarrier lies in block ", named.block.rank);
    }
  }
};

}  // namespace tcnum::ptx::detail
