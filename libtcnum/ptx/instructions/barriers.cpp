// The barriers of a block and of a warp.
#include "ptx/decode/table.hpp"

namespace tcnum::ptx::detail {
namespace {

/// Lanes come to a barrier one by one, perhaps at different instructions, and leave it likewise.
struct Attendance {
  Mask waiting = 0;
  Mask released = 0;

  /// Returns the active lanes that are new.
  Mask arrive(const Warp& warp) {
    const Mask fresh = warp.active & ~released & ~waiting;
    waiting |= fresh;
    return fresh;
  }
  /// Leaves only the released lanes active, and has the others wait.
  void leave(Warp& warp, const char* reason) {
    warp.wait(warp.active & ~released, reason);
    warp.active &= released;
    released &= ~warp.active;
  }
};

struct Votes {
  int yes = 0;
  int all = 0;
};

/// One warp's part in the barrier of a block.
struct BarrierSeat : Attendance {
  bool is_counted = false;
  Votes own;
  Votes total;
};

struct NamedBarrier {
  int warps = 0;
  int expected = 0;  ///< 0 means all that still run.
  Votes votes;
  Clock clock;
  std::vector<Warp*> waiting;

  void arrive(Warp& warp, std::uint32_t threads) {
    if (threads % warp_size != 0 || threads > warp.block.warps.size() * warp_size)
      fault(FaultKind::misuse, "expects ", threads, " threads, which must be whole warps of the block");
    const auto count = static_cast<int>(threads / warp_size);
    const auto all = static_cast<int>(warp.block.warps.size());
    if (warps > 0 && (count == 0 ? all : count) != (expected == 0 ? all : expected))
      fault(FaultKind::misuse, "expects another number of threads than the warps that came before it");
    expected = count;
    ++warps;
    warp.release(clock);
  }

  /// A warp that ends can complete it too.
  void complete_if_due(Block& block) {
    if (warps == 0 || warps < (expected > 0 ? expected : block.live_warps())) return;
    if (expected == 0) clock.learn(block.departed);
    for (Warp* each : waiting) {
      auto& seat = each->part<BarrierSeat>();
      seat = {{0, seat.released | seat.waiting}, false, {}, votes};
      each->clock.learn(clock);
      each->wake();
    }
    *this = {};
  }
};

using NamedBarriers = std::array<NamedBarrier, 16>;

NamedBarrier& barrier_of(Warp& warp, const Operand& number) {
  const auto own = warp.first<std::uint32_t>(number);
  auto& all = warp.block.part<NamedBarriers>();
  if (own >= all.size())
    fault(FaultKind::misuse, "names the barrier ", own, ", but a block has ", all.size());
  return all[own];
}

/// The operands are the barrier, its threads and a predicate to count. Returns the votes of all.
Votes attend(Warp& warp, const Step& step) {
  NamedBarrier& barrier = barrier_of(warp, step[0]);
  auto& seat = warp.part<BarrierSeat>();
  const Mask fresh = seat.arrive(warp);
  seat.own = {seat.own.yes + std::popcount(fresh & warp.mask_of(step[2])),
              seat.own.all + std::popcount(fresh)};
  if (!seat.is_counted && (warp.live & ~seat.waiting) == 0) {
    seat.is_counted = true;
    barrier.arrive(warp, warp.first<std::uint32_t>(step[1]));
    barrier.votes = {barrier.votes.yes + seat.own.yes, barrier.votes.all + seat.own.all};
    barrier.waiting.push_back(&warp);
  }
  barrier.complete_if_due(warp.block);
  seat.leave(warp, "at a barrier");
  return seat.total;
}

void block_barrier(Decoder& d) {
  d.ignore({"cta", "aligned"});
  const std::string_view kind = d.take_one({"sync", "arrive", "red"});
  if (kind.empty()) d.refuse("is not supported");
  const std::string reduction(kind == "red" ? d.take_one({"popc", "and", "or"}) : "");
  const std::optional<Operand> result =
      kind == "red" ? std::optional(d.result(d.take_type({reduction == "popc" ? Type::u32 : Type::pred})))
                    : std::nullopt;
  const Operand number = d.source(Type::u32);
  const bool has_count = d.operation().operands.size() > (result ? 3 : 1);
  const Operand threads = has_count ? d.source(Type::u32) : d.constant(Type::u32, 0);
  if (kind == "arrive") {
    d.emit({number, threads}, [](Warp& warp, const Step& step) {
       NamedBarrier& barrier = barrier_of(warp, step[0]);
       barrier.arrive(warp, warp.first<std::uint32_t>(step[1]));
       barrier.complete_if_due(warp.block);
     }).is_aligned = true;
  } else if (!result) {
    d.emit({number, threads, d.constant(Type::pred, 0)}, attend);
  } else {
    d.emit({number, threads, d.source(Type::pred), *result}, [reduction](Warp& warp, const Step& step) {
      const Votes votes = attend(warp, step);
      Lanes<int> values;
      values.fill(reduction == "popc"  ? votes.yes
                  : reduction == "and" ? int{votes.yes == votes.all}
                                       : int{votes.yes > 0});
      warp.write(step[3], values);
    });
  }
}

void warp_barrier(Decoder& d) {
  d.emit({d.source(Type::b32)}, [](Warp& warp, const Step& step) {
    auto& lanes = warp.part<Attendance>();
    if (warp.active == warp.live && lanes.released == 0) return static_cast<void>(lanes = {});
    lanes.arrive(warp);
    const Lanes<Mask> members = warp.read<Mask>(step[0]);
    for_each_lane(warp.active & lanes.waiting, [&](int lane) {
      const Mask group = (members[lane] | Mask{1} << lane) & warp.live;
      if ((group & ~lanes.waiting) != 0) return;
      lanes = {lanes.waiting & ~group, lanes.released | group};
    });
    lanes.leave(warp, "for other lanes of its warp");
  });
}

}  // namespace

Rows barrier_rows() {
  return {{"bar", block_barrier}, {"barrier", block_barrier}, {"bar.warp.sync", warp_barrier}};
}

}  // namespace tcnum::ptx::detail
