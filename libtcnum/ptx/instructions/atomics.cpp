// Atomic operations. The lanes make theirs in turn, from the lowest.
#include "ptx/decode/table.hpp"
#include "ptx/instructions/access.hpp"
#include "ptx/instructions/reducer.hpp"

namespace tcnum::ptx::detail {
namespace {

/// Its operands are the address, the elements of b, c or b again, and the elements of the result.
struct Atomic {
  std::optional<Reducer> reducer;  ///< Unset for an exchange.
  bool compares;
  Space space;
  std::uint64_t offset;
  std::size_t count;
  std::size_t bytes;  ///< Of an element.

  void operator()(Warp& warp, const Step& step) const {
    const Lanes<std::uint64_t> addresses = addresses_of(warp, step[0], offset);
    const auto value_at = [&](const std::byte* from) {
      Uint128 value = 0;
      std::memcpy(&value, from, bytes);
      return value;
    };
    bool changes = false;
    for_each_lane(warp.active, [&](int lane) {
      std::array<std::byte, 16> old{}, changed{};
      warp.load(space, addresses[lane], lane, std::span(old).first(count * bytes), true);
      for (std::size_t n = 0; n < count; ++n) {
        std::byte* const element = &changed[n * bytes];
        std::memcpy(element, &old[n * bytes], bytes);
        if (reducer) {
          // Only the adder of global memory flushes, and only in f32.
          Reducer own = *reducer;
          own.flushes = own.format == f32 && warp.resolve(space, addresses[lane]).first == Space::global;
          own.reduce(element, {warp.bytes(step[1 + n], lane), bytes});
        } else if (!compares || std::memcmp(element, warp.bytes(step[1 + n], lane), bytes) == 0) {
          std::memcpy(element, warp.bytes(step[compares ? 1 + count : 1 + n], lane), bytes);
        }
      }
      changes |= warp.store(space, addresses[lane], lane, std::span(changed).first(count * bytes), true);
      synchronise_through(warp, space, addresses[lane]);
      for (std::size_t n = 0; 2 + count + n < step.operands.size(); ++n) {
        const Uint128 value = value_at(&old[n * bytes]);
        std::memcpy(warp.bytes_to_write(step[2 + count + n], lane), &value, std::max<std::size_t>(bytes, 4));
      }
    });
    if (!changes) warp.poll();
  }
};

template <bool has_result>
void atomic(Decoder& d) {
  const Space space = d.take_space();
  d.take_ordering();
  d.take("noftz");
  const bool has_policy = take_cache_hints(d);
  const std::string_view exchange = d.take_one({"exch", "cas"});
  const std::size_t count = take_vector(d);
  const Type type = d.take_type();
  const auto bytes = static_cast<std::size_t>(bytes_of(type));
  if (count * bytes > 16 || bytes < 2) d.refuse("is not supported");
  std::optional<Reducer> reducer;
  if (exchange.empty()) reducer = Reducer::of(d, Reducer::take_operator(d), type);
  if (reducer && reducer->rounds()) {
    d.remark(Remark::Kind::may_differ, "a card makes atomic additions in any order, and each of them rounds");
  } else if (has_result && d.is_used(d.peek())) {
    d.remark(Remark::Kind::may_differ,
             "a card makes atomic operations in any order, and the kernel uses what one returns");
  }
  const std::vector<Operand> results = has_result ? d.results(type, count) : std::vector<Operand>();
  const Address address = d.address(space);
  std::vector<Operand> operands = d.sources(type, count);
  operands.push_back(exchange == "cas" ? d.source(type) : operands[0]);
  if (has_policy) d.next();
  operands.insert(operands.begin(), address.base);
  operands.insert(operands.end(), results.begin(), results.end());
  d.emit(operands, Atomic{reducer, exchange == "cas", space, address.offset, count, bytes});
}

}  // namespace

Rows atomic_rows() { return {{"atom", atomic<true>}, {"red", atomic<false>}}; }

}  // namespace tcnum::ptx::detail
