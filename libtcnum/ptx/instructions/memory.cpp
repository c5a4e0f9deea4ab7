// Loads and stores.
#include <algorithm>
#include <bitset>
#include <unordered_map>

#include "ptx/decode/table.hpp"
#include "ptx/instructions/access.hpp"

namespace tcnum::ptx::detail {
namespace {

/// What a load or a store does in each lane. Its first operand is the address, and the others are its
/// elements.
struct Transfer {
  Space space;
  std::uint64_t offset = 0;
  bool is_ordered = false;
};

using TransferBytes = std::array<std::byte, 32>;

/// A product without tensor cores spends most of its time here. Returns false, with no register changed, if a
/// lane is misaligned or out of bounds.
template <std::uint32_t count>
bool load_shared_words(const Lanes<std::uint64_t>& addresses, Warp& warp, const Step& step) {
  Lanes<std::uint32_t> own;
  std::ranges::transform(addresses, own.begin(), without_rank);
  const std::byte* const memory = warp.block.shared.read_words<4 * count>(own, warp.accessor(), warp.culprit);
  if (memory == nullptr) return false;
  for (std::size_t n = 0; n < count; ++n) {
    Lanes<std::uint32_t>& words = warp.slots_to_write(step[n + 1])->words;
    for (int lane = 0; lane < warp_size; ++lane) std::memcpy(&words[lane], memory + own[lane] + 4 * n, 4);
  }
  return true;
}

template <class Element>
void load_elements(const Transfer& how, Warp& warp, const Step& step) {
  const Lanes<std::uint64_t> addresses = addresses_of(warp, step[0], how.offset);
  const std::size_t count = step.operands.size() - 1;
  if (sizeof(Element) == 4 && how.space == Space::shared && !how.is_ordered && warp.active == all_lanes) {
    if (count == 1 && load_shared_words<1>(addresses, warp, step)) return;
    if (count == 2 && load_shared_words<2>(addresses, warp, step)) return;
    if (count == 4 && load_shared_words<4>(addresses, warp, step)) return;
  }
  for_each_lane(warp.active, [&](int lane) {
    std::array<Element, sizeof(TransferBytes) / sizeof(Element)> elements;
    warp.load(how.space, addresses[lane], lane, std::as_writable_bytes(std::span(elements).first(count)),
              how.is_ordered);
    if (how.is_ordered) synchronise_through(warp, how.space, addresses[lane]);
    for (std::size_t n = 0; n < count; ++n) {
      const auto word = static_cast<WordOf<Element>>(+elements[n]);  // With its sign.
      std::memcpy(warp.bytes_to_write(step[n + 1], lane), &word, sizeof word);
    }
  });
  if (how.is_ordered) warp.poll();
}

/// The one of these lanes that has the address, or -1.
int lane_at(const Lanes<std::uint64_t>& addresses, std::uint64_t address, Mask lanes) {
  for (; lanes != 0; lanes &= lanes - 1) {
    if (addresses[std::countr_zero(lanes)] == address) return std::countr_zero(lanes);
  }
  return -1;
}

/// Of the lanes that store to one address, a card lets one through and does not say which. Here it is the
/// highest. Triton's code does this with sums that differ in the last bit from lane to lane.
Mask lanes_that_store(Space space, const Lanes<std::uint64_t>& addresses, std::size_t element_bytes,
                      Warp& warp, const Step& step) {
  constexpr int hash_bits = 10;
  std::bitset<1 << hash_bits> seen;
  Mask kept = 0;
  for_each_lane(warp.active, [&](int lane) {
    const std::size_t hash = addresses[lane] * 0x9E3779B97F4A7C15 >> (64 - hash_bits);
    const bool may_repeat = seen[hash] && warp.resolve(space, addresses[lane]).first != Space::local;
    const int rival = may_repeat ? lane_at(addresses, addresses[lane], kept) : -1;
    seen[hash] = true;
    kept |= Mask{1} << lane;
    if (rival < 0) return;
    kept &= ~(Mask{1} << rival);
    for (std::size_t n = 1; n < step.operands.size(); ++n) {
      if (std::memcmp(warp.bytes(step[n], lane), warp.bytes(step[n], rival), element_bytes) != 0)
        warp.remark(Remark::Kind::may_differ,
                    "lanes store different values at one address, and any may stay");
    }
  });
  return kept;
}

template <class Element>
void store_elements(const Transfer& how, Warp& warp, const Step& step) {
  const Lanes<std::uint64_t> addresses = addresses_of(warp, step[0], how.offset);
  const std::size_t count = step.operands.size() - 1;
  for_each_lane(lanes_that_store(how.space, addresses, sizeof(Element), warp, step), [&](int lane) {
    TransferBytes bytes;
    for (std::size_t n = 0; n < count; ++n)
      std::memcpy(&bytes[n * sizeof(Element)], warp.bytes(step[n + 1], lane), sizeof(Element));
    warp.store(how.space, addresses[lane], lane, std::span(bytes).first(count * sizeof(Element)),
               how.is_ordered);
    if (how.is_ordered) synchronise_through(warp, how.space, addresses[lane]);
  });
}

/// Calls `action` with a zero of the integer type that has this type's size and sign.
void with_element(Type type, const auto& action) {
  switch (bytes_of(type)) {
    case 1: return is_signed(type) ? action(std::int8_t{}) : action(std::uint8_t{});
    case 2: return is_signed(type) ? action(std::int16_t{}) : action(std::uint16_t{});
    case 4: return action(std::uint32_t{});
    case 8: return action(std::uint64_t{});
    default: return action(Uint128{});
  }
}

template <bool is_load>
void transfer(Decoder& d) {
  Transfer how{.space = d.take_space(), .is_ordered = d.take_ordering()};
  const bool has_policy = take_cache_hints(d);
  const std::size_t count = take_vector(d);
  const Type type = d.take_type();
  if (type == Type::pred || count * bytes_of(type) > sizeof(TransferBytes)) d.refuse("is not supported");
  std::vector<Operand> operands = is_load ? d.results(type, count) : std::vector<Operand>();
  const Address address = d.address(how.space);
  if (!is_load) operands = d.sources(type, count);
  if (has_policy) d.next();
  operands.insert(operands.begin(), address.base);
  how.offset = address.offset;
  with_element(type, [&]<class Element>(Element) {
    d.emit(operands, [how](Warp& warp, const Step& step) {
      is_load ? load_elements<Element>(how, warp, step) : store_elements<Element>(how, warp, step);
    });
  });
}

/// Warps run in turn on one memory, so these have nothing to do.
void without_effect(Decoder& d) {
  while (d.take_after("")) {
  }
  while (d.has_operand()) d.next();
}

void create_policy(Decoder& d) {
  d.emit_lanewise({d.result(Type::b64)}, [] { return std::uint64_t{0}; });
  without_effect(d);
}

/// What the ordered accesses have let be known: for each place in shared memory, and for all of global
/// memory.
struct Published {
  std::unordered_map<std::uint64_t, Clock> at;
};

}  // namespace

bool take_cache_hints(Decoder& d) {
  d.ignore({"nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  const bool has_policy = d.take("L2::cache_hint");
  while (d.take_after("L1::") || d.take_after("L2::")) {
  }
  return has_policy;
}

std::size_t take_vector(Decoder& d) {
  const std::string_view size = d.take_one({"v2", "v4", "v8"});
  return size.empty() ? 1 : size[1] - '0';
}

void synchronise_through(Warp& warp, Space space, std::uint64_t address) {
  if (!warp.grid.detects_races) return;
  const auto [own, place] = warp.resolve(space, address);
  Clock& published = warp.cluster.part<Published>().at[own == Space::shared_cluster ? place : 0];
  warp.clock.learn(published);
  warp.release(published);
}

Rows memory_rows() {
  return {
      {"ld", transfer<true>},
      {"ldu", transfer<true>},
      {"st", transfer<false>},
      {"createpolicy", create_policy},
      {"prefetch", without_effect},
      {"prefetchu", without_effect},
      {"applypriority", without_effect},
      {"discard", without_effect},
      {"fence", without_effect},
      {"membar", without_effect},
      {"griddepcontrol", without_effect},
      {"setmaxnreg", without_effect},
      {"pmevent", without_effect},
  };
}

}  // namespace tcnum::ptx::detail
