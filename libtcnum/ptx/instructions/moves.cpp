// Moves between registers, and between the spaces of addresses.
#include <algorithm>

#include "ptx/decode/table.hpp"

namespace tcnum::ptx::detail {
namespace {

/// The type of each element of a list that makes up one value.
Type part_type(const Decoder& d, Type whole, const Term& list) {
  const std::size_t count = list.items.size();
  if ((count != 2 && count != 4) || bytes_of(whole) < static_cast<int>(count))
    d.refuse("cannot be made of ", count, " parts");
  return bits_type(bytes_of(whole) / static_cast<int>(count));
}

template <class Whole, class Part>
void pack_parts(Decoder& d, Type type, Type part) {
  std::vector<Operand> operands{d.result(type)};
  for (const Operand& each : d.sources(part)) operands.push_back(each);
  const int bits = 8 * bytes_of(part);
  const auto join = [bits, mask = static_cast<Whole>(~Whole{0} >> (8 * sizeof(Whole) - bits))](
                        Whole high, Part low) -> Whole { return high << bits | (low & mask); };
  if (operands.size() == 3) {
    d.emit_lanewise(operands, [join](Part a, Part b) { return join(b, a); });
  } else {
    d.emit_lanewise(operands,
                    [join](Part a, Part b, Part c, Part e) { return join(join(join(e, c), b), a); });
  }
}

template <class Whole, class Part>
void unpack_parts(Decoder& d, Type type, Type part) {
  const std::vector<Operand> parts = d.results(part);
  Operand whole = d.source(type);
  // A register may be wider than its part, and so be the source too.
  if (std::ranges::any_of(
          parts, [&](const Operand& each) { return each.slot == whole.slot && !whole.is_constant; })) {
    const Operand copy = d.temporary(type);
    d.emit_lanewise({copy, whole}, [](Whole x) { return x; });
    whole = Decoder::as_source(copy);
  }
  const int bits = 8 * bytes_of(part);
  for (int n = 0; n < std::ssize(parts); ++n)
    d.emit_lanewise({parts[n], whole}, [shift = n * bits, mask = ~Whole{0} >> (8 * sizeof(Whole) - bits)](
                                           Whole x) { return static_cast<Part>(x >> shift & mask); });
}

template <class Whole>
void move_of(Decoder& d, Type type) {
  const std::vector<Term>& terms = d.operation().operands;
  const auto is_list = [&](std::size_t n) {
    return n < terms.size() && terms[n].kind == Term::Kind::list && terms[n].items.size() > 1;
  };
  if (!is_list(0) && !is_list(1)) {
    d.emit_lanewise({d.result(type), d.source(type)}, [](Whole x) { return x; });
    return;
  }
  const Type part = part_type(d, type, terms[is_list(0) ? 0 : 1]);
  if constexpr (sizeof(Whole) == 16) {
    if (part == Type::b64)
      return is_list(0) ? unpack_parts<Whole, std::uint64_t>(d, type, part)
                        : pack_parts<Whole, std::uint64_t>(d, type, part);
  }
  is_list(0) ? unpack_parts<Whole, std::uint32_t>(d, type, part)
             : pack_parts<Whole, std::uint32_t>(d, type, part);
}

void move_value(Decoder& d) {
  const Type type = d.take_type();
  if (bytes_of(type) == 16) return move_of<Uint128>(d, type);
  bytes_of(type) == 8 ? move_of<std::uint64_t>(d, type) : move_of<std::uint32_t>(d, type);
}

/// Between an address in a space and a generic one.
void convert_address(Decoder& d) {
  const bool is_to_space = d.take("to");
  const Space space = d.take_space();
  d.take_type({Type::u64});
  if (space == Space::parameter && !is_to_space) {
    // An address that has passed through 32 bits has lost its window.
    return d.compute([](std::uint64_t address) {
      return address >> window_shift == 0 ? window_of(Space::parameter) | address : address;
    });
  }
  if (space < Space::local) return d.compute([](std::uint64_t address) { return address; });
  d.compute([window = is_to_space ? 0 : window_of(space)](std::uint64_t address) {
    return window | (address & 0xFFFFFFFF);
  });
}

void is_in_space(Decoder& d) {
  const Space space = d.take_space();
  if (space == Space::constant) d.refuse("is not supported");
  d.emit({d.result(Type::pred), d.source(Type::u64)}, [space](Warp& warp, const Step& step) {
    const Lanes<std::uint64_t> addresses = warp.read<std::uint64_t>(step[1]);
    Lanes<bool> found;
    for (int lane = 0; lane < warp_size; ++lane) {
      const auto [own, address] = warp.resolve(Space::generic, addresses[lane]);
      const bool is_own_block = own == Space::shared_cluster &&
                                address >> rank_shift == static_cast<std::uint64_t>(warp.block.rank);
      found[lane] = space == Space::shared ? is_own_block : own == space;
    }
    warp.write(step[0], found);
  });
}

}  // namespace

Rows move_rows() { return {{"mov", move_value}, {"cvta", convert_address}, {"isspacep", is_in_space}}; }

}  // namespace tcnum::ptx::detail
