// Assertions for a kernel's tests. Link tcnum::analysis and GoogleTest.
//
//   EXPECT_TRUE(tcnum::is_exact(d, unit, {a, b}));
#pragma once

#include <gtest/gtest.h>

#include <iostream>

#include "tcnum/check.hpp"

namespace TCNUM_EXPORT tcnum {

/// What an assertion does with a verdict of `rounding` that is inconclusive.
enum class Inconclusive : std::uint8_t { warn, fail };

/// Succeeds unless the verdict is worse than `allowed`. Either way, the message is the whole report.
inline ::testing::AssertionResult passes(const CheckResult& result, Verdict allowed = Verdict::exact,
                                         Inconclusive inconclusive = Inconclusive::warn) {
  const bool is_passed =
      result.verdict <= allowed && !(result.inconclusive && inconclusive == Inconclusive::fail);
  if (is_passed && (result.inconclusive || result.excused))
    std::cerr << "warning: " << to_string(result) << '\n';
  return ::testing::AssertionResult(is_passed) << to_string(result);
}

/// Whether `actual` is matmul()'s result, bit for bit.
inline ::testing::AssertionResult is_exact(const MatrixView& actual, const Unit& unit,
                                           const Operands& operands, const Schedule& schedule = {}) {
  return passes(check(actual, unit, operands, schedule));
}

/// Whether `actual` has the errors of a right kernel on this unit.
inline ::testing::AssertionResult is_within_rounding(const MatrixView& actual, const Unit& unit,
                                                     const Operands& operands, const Schedule& schedule = {},
                                                     Inconclusive inconclusive = Inconclusive::warn) {
  return passes(check(actual, unit, operands, schedule), Verdict::rounding, inconclusive);
}

}  // namespace tcnum
