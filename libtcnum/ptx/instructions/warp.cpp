// What the lanes of a warp do together: shuffles, votes and reductions.
#include "ptx/decode/table.hpp"
#include "scalar/float32.hpp"

namespace tcnum::ptx::detail {
namespace {

/// A step whose first operand is the mask of members. `action` runs once all of them have come, and is given
/// each lane's members that are active.
template <class Collective>
void emit_collective(Decoder& d, std::vector<Operand> operands, Collective action) {
  operands.insert(operands.begin(), d.source(Type::b32));
  d.emit(std::move(operands), [action](Warp& warp, const Step& step) {
    Lanes<Mask> members = warp.read<Mask>(step[0]);
    Mask awaited = 0;
    for (int lane = 0; lane < warp_size; ++lane) {
      awaited |= (warp.active >> lane & 1) != 0 ? members[lane] : 0;
      members[lane] &= warp.active;
    }
    if (warp.gather(awaited)) action(warp, step, members);
  });
}

template <class T>
Lanes<T> each_lane(const auto& value_of) {
  Lanes<T> values;
  for (int lane = 0; lane < warp_size; ++lane) values[lane] = value_of(lane);
  return values;
}

enum class Shuffle : std::uint8_t { up, down, butterfly, index };

/// The lane to read, or a negative number if that is out of range.
int shuffled_lane(Shuffle mode, int lane, std::uint32_t b, std::uint32_t c) {
  const auto distance = static_cast<int>(b & 31);
  const auto segment = static_cast<int>(c >> 8 & 31);
  const int bound = (lane & segment) | (static_cast<int>(c & 31) & ~segment);
  if (mode == Shuffle::up) return lane - distance >= bound ? lane - distance : -1;
  const int other = mode == Shuffle::down        ? lane + distance
                    : mode == Shuffle::butterfly ? lane ^ distance
                                                 : (lane & segment) | (distance & ~segment);
  return other <= bound ? other : -1;
}

void shuffle(Decoder& d) {
  const std::string_view name = d.take_one({"up", "down", "bfly", "idx"});
  if (name.empty()) d.refuse("lacks a mode");
  const Shuffle mode = name == "up"     ? Shuffle::up
                       : name == "down" ? Shuffle::down
                       : name == "bfly" ? Shuffle::butterfly
                                        : Shuffle::index;
  const auto [value, in_range] = d.result_pair(d.take_type({Type::b32}), Type::pred);
  std::vector<Operand> operands{d.source(Type::b32), d.source(Type::b32), d.source(Type::b32), value};
  if (in_range) operands.push_back(*in_range);
  emit_collective(d, operands, [mode](Warp& warp, const Step& step, const Lanes<Mask>& /*members*/) {
    const auto a = warp.read<std::uint32_t>(step[1]), b = warp.read<std::uint32_t>(step[2]),
               c = warp.read<std::uint32_t>(step[3]);
    const auto from = each_lane<int>([&](int lane) { return shuffled_lane(mode, lane, b[lane], c[lane]); });
    for_each_lane(warp.active == all_lanes ? 0 : warp.active, [&](int lane) {
      if (from[lane] >= 0 && (warp.active >> from[lane] & 1) == 0)
        warp.remark(Remark::Kind::may_differ,
                    "it reads a lane that takes no part, whose value is not defined");
    });
    warp.write(step[4],
               each_lane<std::uint32_t>([&](int lane) { return a[from[lane] < 0 ? lane : from[lane]]; }));
    if (step.operands.size() > 5)
      warp.write(step[5], each_lane<bool>([&](int lane) { return from[lane] >= 0; }));
  });
}

void vote(Decoder& d) {
  if (!d.take("sync")) d.refuse("is not supported");  // CUB writes it after the mode.
  const std::string mode(d.take_one({"all", "any", "uni", "ballot"}));
  if (mode.empty()) d.refuse("lacks a mode");
  const Operand result = d.result(d.take_type({mode == "ballot" ? Type::b32 : Type::pred}));
  const bool is_ballot = mode == "ballot", takes_all = mode != "any", takes_none = mode == "uni";
  emit_collective(
      d, {d.source(Type::pred), result}, [=](Warp& warp, const Step& step, const Lanes<Mask>& members) {
        const Mask set = warp.mask_of(step[1]);
        warp.write(step[2], each_lane<Mask>([&](int lane) -> Mask {
                     const Mask yes = set & members[lane];
                     if (is_ballot) return yes;
                     return (takes_all ? yes == members[lane] || (takes_none && yes == 0) : yes != 0) ? 1 : 0;
                   }));
      });
}

void match(Decoder& d) {
  const bool takes_all = d.take("all");
  if ((!takes_all && !d.take("any")) || !d.take("sync")) d.refuse("is not supported");
  const auto [lanes, are_alike] = d.result_pair(Type::b32, Type::pred);
  const Operand value = d.source(d.take_type({Type::b32, Type::b64}));
  emit_collective(d, {value, lanes, are_alike.value_or(d.temporary(Type::pred))},
                  [takes_all](Warp& warp, const Step& step, const Lanes<Mask>& members) {
                    const auto alike = each_lane<Mask>([&](int lane) {
                      Mask same = 0;
                      for_each_lane(members[lane], [&](int other) {
                        if (std::memcmp(warp.bytes(step[1], lane), warp.bytes(step[1], other),
                                        std::size_t{4} * step[1].slots) == 0)
                          same |= Mask{1} << other;
                      });
                      return takes_all && same != members[lane] ? 0 : same;
                    });
                    warp.write(step[2], alike);
                    warp.write(step[3], each_lane<bool>([&](int lane) { return alike[lane] != 0; }));
                  });
}

using Fold = std::function<std::uint32_t(std::uint32_t, std::uint32_t)>;

Fold float_fold(Decoder& d, bool is_min) {
  using tcnum::detail::as_float;
  d.require(100);
  return [is_min, mask = d.take("abs") ? ~tcnum::detail::float_sign : ~0U, keeps_nans = d.take("NaN")](
             std::uint32_t x, std::uint32_t y) {
    const float a = as_float(x & mask), b = as_float(y & mask);
    if (keeps_nans ? std::isnan(a) || std::isnan(b) : std::isnan(a) && std::isnan(b))
      return tcnum::detail::as_word(tcnum::detail::gpu_nan);
    const bool is_less = b < a || (b == a && std::signbit(b));
    return (std::isnan(a) || (!std::isnan(b) && is_less == is_min) ? y : x) & mask;
  };
}

Fold fold_of(Decoder& d, std::string_view name, Type type) {
  using U = std::uint32_t;
  if (type == Type::f32 && (name == "min" || name == "max")) return float_fold(d, name == "min");
  const U sign = type == Type::s32 ? 1U << 31 : 0;
  if (name == "min") return [sign](U x, U y) { return (y ^ sign) < (x ^ sign) ? y : x; };
  if (name == "max") return [sign](U x, U y) { return (y ^ sign) > (x ^ sign) ? y : x; };
  if (name.empty() || type == Type::f32) d.refuse("is not supported");
  return name == "add"   ? Fold(std::plus())
         : name == "and" ? Fold(std::bit_and())
         : name == "or"  ? Fold(std::bit_or())
                         : Fold(std::bit_xor());
}

void reduce(Decoder& d) {
  d.require(80);
  const std::string_view name = d.take_one({"add", "min", "max", "and", "or", "xor"});
  const Type type = d.take_type({Type::u32, Type::s32, Type::b32, Type::f32});
  const Operand result = d.result(type);
  const bool repeats_first = name == "min" || name == "max";
  emit_collective(d, {d.source(type), result},
                  [repeats_first, fold = fold_of(d, name, type)](Warp& warp, const Step& step,
                                                                 const Lanes<Mask>& members) {
                    const auto values = warp.read<std::uint32_t>(step[1]);
                    Lanes<std::uint32_t> totals{};
                    for (int lane = 0; lane < warp_size; ++lane) {
                      const Mask own = members[lane];
                      if (lane > 0 && own == members[lane - 1]) {
                        totals[lane] = totals[lane - 1];
                      } else if (own != 0) {
                        totals[lane] = values[std::countr_zero(own)];
                        for_each_lane(repeats_first ? own : own & (own - 1),
                                      [&](int other) { totals[lane] = fold(totals[lane], values[other]); });
                      }
                    }
                    warp.write(step[2], totals);
                  });
}

void elect(Decoder& d) {
  d.require(90);
  const auto [leader, is_leader] = d.result_pair(Type::b32, Type::pred);
  if (!is_leader) d.refuse("needs a predicate for its result");
  emit_collective(d, {leader, *is_leader}, [](Warp& warp, const Step& step, const Lanes<Mask>& members) {
    warp.write(step[1], each_lane<int>([&](int lane) { return std::countr_zero(members[lane]); }));
    warp.write(step[2], each_lane<bool>([&](int lane) { return std::countr_zero(members[lane]) == lane; }));
  });
}

void active_mask(Decoder& d) {
  d.emit({d.result(d.take_type({Type::b32}))}, [](Warp& warp, const Step& step) {
    if (warp.active != warp.live)
      warp.remark(Remark::Kind::may_differ,
                  "its warp has diverged, and a card decides when lanes come together again");
    warp.write(step[0], each_lane<Mask>([&](int) { return warp.active; }));
  });
}

}  // namespace

Rows warp_rows() {
  return {{"shfl.sync", shuffle}, {"vote", vote},        {"match", match},
          {"redux.sync", reduce}, {"elect.sync", elect}, {"activemask", active_mask}};
}

}  // namespace tcnum::ptx::detail
