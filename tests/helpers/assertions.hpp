#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <string_view>

#include "tcnum/matrix.hpp"

namespace tcnum::test {

/// Whether the formats, the shapes and every code agree. A failure counts the differences and shows the
/// first few.
::testing::AssertionResult same_bits(const MatrixView& expected, const MatrixView& actual);

/// Whether `text` holds each of `parts`.
::testing::AssertionResult mentions(std::string_view text, std::initializer_list<std::string_view> parts);

/// Whether `action` throws an Error whose message holds each of `parts`.
::testing::AssertionResult fails_with(const std::function<void()>& action,
                                      std::initializer_list<std::string_view> parts);

}  // namespace tcnum::test
