// Assertions for a kernel's tests. Link tcnum::analysis and GoogleTest.
//
//   EXPECT_TRUE(tcnum::is_exact(d, unit, {a, b}));
#pragma once

#include <gtest/gtest.h>

#include "tcnum/check.hpp"

namespace TCNUM_EXPORT tcnum {

/// Succeeds unless the verdict is worse than `allowed`. Either way, the message is the whole report.
inline ::testing::AssertionResult passes(const CheckResult& result, Verdict allowed = Verdict::exact) {
  return ::testing::AssertionResult(result.verdict <= allowed) << to_string(result);
}

/// Whether `actual` is matmul()'s result, bit for bit.
inline ::testing::AssertionResult is_exact(const MatrixView& actual, const Unit& unit,
                                           const Operands& operands, const Schedule& schedule = {}) {
  return passes(check(actual, unit, operands, schedule));
}

/// Whether `actual` lies within the bound that holds for any order on this unit.
inline ::testing::AssertionResult is_within_rounding(const MatrixView& actual, const Unit& unit,
                                                     const Operands& operands,
                                                     const Schedule& schedule = {}) {
  return passes(check(actual, unit, operands, schedule), Verdict::rounding);
}

}  // namespace tcnum
