#include "helpers/assertions.hpp"

#include <string>

#include "tcnum/convert.hpp"
#include "tcnum/error.hpp"

namespace tcnum::test {
namespace {

std::string code_and_value(const MatrixView& matrix, const Position& at) {
  const Code code = matrix.code(at);
  return to_hex(matrix.format, code) + " (" + to_string(decode(matrix.format, code)) + ")";
}

}  // namespace

::testing::AssertionResult same_bits(const MatrixView& expected, const MatrixView& actual) {
  if (expected.format != actual.format || expected.shape != actual.shape) {
    return ::testing::AssertionFailure() << "expected " << expected.shape << " in " << expected.format
                                         << ", got " << actual.shape << " in " << actual.format;
  }
  constexpr Index most_shown = 4;
  Index differing = 0;
  std::string shown;
  for_each_position(expected.shape, [&](const Position& at) {
    if (expected.code(at) == actual.code(at) || ++differing > most_shown) return;
    shown += "\n  at " + to_string(at) + ": expected " + code_and_value(expected, at) + ", got " +
             code_and_value(actual, at);
  });
  if (differing == 0) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << differing << " of " << expected.shape << " " << expected.format
                                       << " elements differ" << shown << "\n";
}

::testing::AssertionResult mentions(std::string_view text, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (text.find(part) == std::string_view::npos)
      return ::testing::AssertionFailure() << "no \"" << part << "\" in:\n" << text;
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult fails_with(const std::function<void()>& action,
                                      std::initializer_list<std::string_view> parts) {
  try {
    action();
  } catch (const Error& error) {
    return mentions(error.what(), parts);
  }
  return ::testing::AssertionFailure() << "no Error was thrown";
}

}  // namespace tcnum::test
