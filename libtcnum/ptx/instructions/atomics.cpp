// Atomic operations. The lanes make theirs in turn, from the lowest.
#include "format/arithmetic.hpp"
#include "ptx/decode/table.hpp"
#include "ptx/instructions/access.hpp"
#include "scalar/float32.hpp"

namespace tcnum::ptx::detail {
namespace {

Update integer_update(const Decoder& d, std::string_view name, Type type) {
  const Uint128 sign = is_signed(type) ? Uint128{1} << (8 * bytes_of(type) - 1) : 0;
  using U = Uint128;
  if (name == "and") return [](U x, U b, U, Space) { return x & b; };
  if (name == "or") return [](U x, U b, U, Space) { return x | b; };
  if (name == "xor") return [](U x, U b, U, Space) { return x ^ b; };
  if (name == "add") return [](U x, U b, U, Space) { return x + b; };
  if (name == "exch") return [](U, U b, U, Space) { return b; };
  if (name == "cas") return [](U x, U b, U c, Space) { return x == b ? c : x; };
  if (name == "inc") return [](U x, U b, U, Space) { return x >= b ? 0 : x + 1; };
  if (name == "dec") return [](U x, U b, U, Space) { return x == 0 || x > b ? b : x - 1; };
  if (name == "min") return [sign](U x, U b, U, Space) { return (b ^ sign) < (x ^ sign) ? b : x; };
  if (name == "max") return [sign](U x, U b, U, Space) { return (b ^ sign) > (x ^ sign) ? b : x; };
  d.refuse("lacks an operation");
}

/// One rounding of a sum in doubles is that of the exact sum, for each of these formats.
tcnum::Code float_update(const Format& format, std::string_view name, tcnum::Code old, tcnum::Code operand,
                         bool flushes) {
  const auto kept = [&](tcnum::Code code) {
    return flushes ? tcnum::detail::as_word(
                         tcnum::detail::flushed(tcnum::detail::as_float(static_cast<std::uint32_t>(code))))
                   : code;
  };
  const double x = to_double(format, kept(old));
  const double y = to_double(format, kept(operand));
  if (name == "add")
    return std::isnan(x + y) && format != f64 ? tcnum::detail::default_nan(format)
                                              : kept(from_double(format, x + y));
  if (std::isnan(x) || std::isnan(y))
    return !std::isnan(x) ? old : !std::isnan(y) ? operand : tcnum::detail::default_nan(format);
  const bool is_less = y < x || (y == x && std::signbit(y));
  return is_less == (name == "min") ? operand : old;
}

/// Its operands are the address, the elements of b, c or b again, and the elements of the result.
struct Atomic {
  Update update;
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
      const Space own = warp.resolve(space, addresses[lane]).first;
      for (std::size_t n = 0; n < count; ++n) {
        const Uint128 value = update(value_at(&old[n * bytes]), value_at(warp.bytes(step[1 + n], lane)),
                                     value_at(warp.bytes(step[1 + count], lane)), own);
        std::memcpy(&changed[n * bytes], &value, bytes);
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
  const std::string_view name =
      d.take_one({"and", "or", "xor", "add", "exch", "cas", "inc", "dec", "min", "max"});
  const std::size_t count = take_vector(d);
  const Type type = d.take_type();
  const auto bytes = static_cast<std::size_t>(bytes_of(type));
  if (count * bytes > 16 || bytes < 2) d.refuse("is not supported");
  if (is_float(type) && name == "add") {
    d.remark(Remark::Kind::may_differ, "a card makes atomic additions in any order, and each of them rounds");
  } else if (has_result && d.is_used(d.peek())) {
    d.remark(Remark::Kind::may_differ,
             "a card makes atomic operations in any order, and the kernel uses what one returns");
  }
  const std::vector<Operand> results = has_result ? d.results(type, count) : std::vector<Operand>();
  const Address address = d.address(space);
  std::vector<Operand> operands = d.sources(type, count);
  operands.push_back(name == "cas" ? d.source(type) : operands[0]);
  if (has_policy) d.next();
  operands.insert(operands.begin(), address.base);
  operands.insert(operands.end(), results.begin(), results.end());
  d.emit(operands, Atomic{update_of(d, name, type), space, address.offset, count, bytes});
}

}  // namespace

Update update_of(const Decoder& d, std::string_view name, Type type) {
  if (!is_float(type) || name == "exch") return integer_update(d, name, type);
  const bool is_half = type >= Type::f16 && type <= Type::bf16x2;
  if ((!is_half && type != Type::f32 && type != Type::f64) ||
      (name != "add" && (!is_half || (name != "min" && name != "max"))))
    d.refuse("is not supported");
  const Format format = type <= Type::f16x2 ? f16 : is_half ? bf16 : type == Type::f32 ? f32 : f64;
  return [format, name = std::string(name), bits = 8 * bytes_of(type)](Uint128 old, Uint128 b, Uint128,
                                                                       Space space) {
    // Only the adder of global memory flushes, and only in f32.
    const bool flushes = format == f32 && space == Space::global;
    const tcnum::Code mask = tcnum::detail::low_bits(format.bits());
    Uint128 changed = 0;
    for (int shift = 0; shift < bits; shift += format.bits())
      changed |= Uint128{float_update(format, name, static_cast<tcnum::Code>(old >> shift) & mask,
                                      static_cast<tcnum::Code>(b >> shift) & mask, flushes)}
                 << shift;
    return changed;
  };
}

Rows atomic_rows() { return {{"atom", atomic<true>}, {"red", atomic<false>}}; }

}  // namespace tcnum::ptx::detail
