#include "ptx/instructions/printf.hpp"

#include <cstdio>

namespace tcnum::ptx::detail {
namespace {

constexpr std::size_t most_output_bytes = 64 << 20;
constexpr int most_field_width = 4096;

class Printer {
 public:
  Printer(Warp& warp, int lane, std::uint64_t arguments) : warp_(warp), lane_(lane), next_(arguments) {}

  int print(std::string_view format) {
    rest_ = format;
    for (std::size_t mark = rest_.find('%'); mark != std::string_view::npos; mark = rest_.find('%')) {
      warp_.cluster.output += rest_.substr(0, mark);
      rest_.remove_prefix(mark + 1);
      print_field();
    }
    warp_.cluster.output += rest_;
    return count_;
  }

 private:
  template <class T>
  T argument() {
    T value{};
    next_ = (next_ + sizeof value - 1) / sizeof value * sizeof value;
    warp_.load(Space::generic, next_, lane_, std::as_writable_bytes(std::span(&value, 1)));
    next_ += sizeof value;
    ++count_;
    return value;
  }

  std::string_view take_any_of(std::string_view characters) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_not_of(characters));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  /// A width or a precision, as text.
  std::string take_size() {
    const bool is_argument = take_any_of("*") == "*";
    const std::string digits =
        is_argument ? std::to_string(argument<int>()) : std::string(take_any_of("0123456789"));
    const auto size = tcnum::detail::parse_integer<std::int64_t>(digits);
    if (!digits.empty() && (!size || std::abs(*size) > most_field_width))
      fault(FaultKind::misuse, "prints a field of ", digits, " characters, and the limit is ",
            most_field_width);
    return digits;
  }

  template <class T>
  void append(const std::string& field, T value) {
    std::string text(static_cast<std::size_t>(std::max(std::snprintf(nullptr, 0, field.c_str(), value), 0)),
                     ' ');
    std::snprintf(text.data(), text.size() + 1, field.c_str(), value);
    warp_.cluster.output += text;
  }

  void print_field() {
    std::string field = concat("%", take_any_of("-+ #0"));
    field += take_size();
    if (take_any_of(".") == ".") {
      const std::string precision = take_size();
      if (!precision.starts_with('-')) field += "." + precision;
    }
    const std::string_view length = take_any_of("hlzjt");
    const std::string letter(rest_.substr(0, 1));
    rest_.remove_prefix(letter.size());
    const auto is_one_of = [&](std::string_view letters) {
      return !letter.empty() && letters.find(letter) != std::string_view::npos;
    };
    if (is_one_of("diouxX") && !length.empty() && length[0] != 'h')
      return append(field + "ll" + letter, argument<long long>());
    if (is_one_of("diouxX"))
      return append(concat(field, length.substr(0, 2) == "hh" ? "hh" : length.substr(0, 1), letter),
                    argument<int>());
    if (is_one_of("eEfFgGaA")) return append(field + letter, argument<double>());
    if (letter == "c") return append(field + letter, argument<int>());
    if (letter == "p") return append(field + letter, argument<const void*>());
    if (letter == "s") {
      const auto address = argument<std::uint64_t>();
      return append(field + letter, (address == 0 ? "(null)" : read_text(warp_, lane_, address)).c_str());
    }
    if (letter != "%")
      fault(FaultKind::misuse, "has the format ", quoted(field + letter), ", which CUDA's printf lacks");
    warp_.cluster.output += letter;
  }

  Warp& warp_;
  int lane_;
  std::uint64_t next_;
  std::string_view rest_;
  int count_ = 0;
};

}  // namespace

std::string read_text(Warp& warp, int lane, std::uint64_t address) {
  std::string text;
  while (true) {
    std::byte byte{};
    warp.load(Space::generic, address + text.size(), lane, {&byte, 1});
    if (byte == std::byte{}) return text;
    text += static_cast<char>(byte);
  }
}

int print_formatted(Warp& warp, int lane, std::uint64_t format, std::uint64_t arguments) {
  if (warp.cluster.output.size() > most_output_bytes)
    fault(FaultKind::misuse, "prints more than ", most_output_bytes, " bytes from one block");
  return Printer(warp, lane, arguments).print(read_text(warp, lane, format));
}

}  // namespace tcnum::ptx::detail
