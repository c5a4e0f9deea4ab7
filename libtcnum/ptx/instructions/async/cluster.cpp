// The instructions by which the blocks of a cluster meet, and find each other's memory.
#include "ptx/instructions/async/delivery.hpp"

namespace tcnum::ptx::detail {
namespace {

/// Every thread of the cluster that has not ended takes part. A .relaxed arrival orders as much as any other,
/// as it would after a fence.
class ClusterBarrier {
 public:
  void arrive(Warp& warp) {
    Member& own = warp.part<Member>();
    if ((warp.active & own.arrived) != 0) {
      warp.culprit = std::countr_zero(warp.active & own.arrived);
      fault(FaultKind::misuse, "arrives again, without a wait since its last arrival");
    }
    own.arrived |= warp.active;
    own.may_pass &= ~warp.active;
    warp.release(arrived_);
    warp.changed();
    try_to_complete(warp.cluster);
  }

  void wait(Warp& warp) {
    Member& own = warp.part<Member>();
    // The last thread that was missing may have ended.
    if ((warp.active & own.arrived) != 0) try_to_complete(warp.cluster);
    if ((warp.active & ~own.may_pass) != 0)
      return warp.wait(warp.active, "for the other threads of its cluster");
    own.may_pass &= ~warp.active;
    warp.clock.learn(completed_);
  }

 private:
  struct Member {
    Mask arrived = 0;   ///< In the current phase.
    Mask may_pass = 0;  ///< They arrived in the last phase, and have not yet waited.
  };

  void try_to_complete(Cluster& cluster) {
    for (Block& block : cluster.blocks) {
      for (Warp& warp : block.warps) {
        if ((warp.live & ~warp.part<Member>().arrived) != 0) return;
      }
    }
    for (Block& block : cluster.blocks) {
      arrived_.learn(block.departed);
      for (Warp& warp : block.warps) {
        Member& member = warp.part<Member>();
        member.may_pass = std::exchange(member.arrived, 0);
      }
    }
    completed_ = arrived_;
    ++cluster.worker.changes;
  }

  Clock arrived_;
  Clock completed_;
};

template <void (ClusterBarrier::*method)(Warp&)>
void barrier_cluster(Decoder& d) {
  d.require(90);
  d.take_ordering();
  const auto action = [](Warp& warp, const Step&) { (warp.cluster.part<ClusterBarrier>().*method)(warp); };
  d.emit({}, action).is_aligned = d.take("aligned");
}

template <class Word>
Word with_rank(Word address, std::uint32_t rank) {
  return (address & ~(Word{0xFF} << rank_shift)) | Word{rank & 0xFF} << rank_shift;
}

void mapa(Decoder& d) {
  d.require(90);
  d.take_space();
  if (d.take_type({Type::u32, Type::u64}) == Type::u32)
    return d.compute([](std::uint32_t address, std::uint32_t rank) { return with_rank(address, rank); });
  d.compute([](std::uint64_t address, std::uint32_t rank) { return with_rank(address, rank); });
}

void getctarank(Decoder& d) {
  d.require(90);
  d.take_space();
  d.take_type({Type::u32, Type::u64});
  d.compute([](std::uint32_t address) { return address >> rank_shift; });
}

/// The answer to a request for another cluster's work.
struct Cancellation {
  std::array<std::uint32_t, 3> first_block;
  std::uint32_t has_succeeded;
};

/// It fails, as it does on a card once every cluster has started. So each cluster does its own work.
void try_cancel(Decoder& d) {
  d.require(100);
  d.take("async");
  d.take_type({Type::b128});
  const Space space = d.take_space();
  OperandList operands(d);
  const Pointer to = operands.pointer(space);
  Delivery delivery = Delivery::take(d, operands, space);
  if (d.take("multicast::cluster::all")) {
    const Operand mask = d.temporary(Type::u32);
    d.emit({mask}, [](Warp& warp, const Step& step) {
      Lanes<std::uint32_t> masks;
      masks.fill((1U << warp.cluster.blocks.size()) - 1);
      warp.write(step[0], masks);
    });
    delivery.blocks = operands.add(Decoder::as_source(mask));
  }
  operands.emit_for_each_lane([=](Warp& warp, const Step& step, int lane) {
    static constexpr std::array<std::byte, sizeof(Cancellation)> failure{};
    delivery.run(warp, step, lane, to.place(warp, step, lane, failure.size()), failure.size(),
                 [](const SharedPlace& place, const Accessor& by) {
                   place.block.shared.write(place.address, failure, by);
                 });
  });
}

void query_cancel(Decoder& d) {
  d.require(100);
  const auto emit = [&](const Operand& result, const Operand& answer, int word) {
    d.emit({result, answer}, [word](Warp& warp, const Step& step) {
      const Lanes<Cancellation> answers = warp.read<Cancellation>(step[1]);
      Lanes<std::uint32_t> values;
      for (int lane = 0; lane < warp_size; ++lane)
        values[lane] = word < 3 ? answers[lane].first_block[word] : answers[lane].has_succeeded & 1;
      warp.write(step[0], values);
    });
  };
  d.ignore({"pred", "b32", "b128", "v4"});
  if (d.take("is_canceled")) {
    const Operand result = d.result(Type::pred);
    return emit(result, d.source(Type::b128), 3);
  }
  const std::optional<std::string> axis = d.take_after("get_first_ctaid");
  const bool is_whole = axis && axis->empty();
  if (!is_whole && axis != "::x" && axis != "::y" && axis != "::z") d.refuse("names no query");
  const std::vector<Operand> results = d.results(Type::b32, is_whole ? 4 : 1);
  const Operand answer = d.source(Type::b128);
  for (int i = 0; i < std::ssize(results); ++i) emit(results[i], answer, is_whole ? i : axis->back() - 'x');
}

}  // namespace

Rows cluster_rows() {
  return {
      {"barrier.cluster.arrive", barrier_cluster<&ClusterBarrier::arrive>},
      {"barrier.cluster.wait", barrier_cluster<&ClusterBarrier::wait>},
      {"mapa", mapa},
      {"getctarank", getctarank},
      {"clusterlaunchcontrol.try_cancel", try_cancel},
      {"clusterlaunchcontrol.query_cancel", query_cancel},
  };
}

}  // namespace tcnum::ptx::detail
