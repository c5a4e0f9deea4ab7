#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "support/assertions.hpp"
#include "support/operands.hpp"
#include "support/units.hpp"
#include "tcnum/catalog.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum::test {

/// Skips its tests where there is no GPU, unless TCNUM_TEST_NEEDS_GPU is set.
class OnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!cuda_devices().empty()) return;
    ASSERT_EQ(std::getenv("TCNUM_TEST_NEEDS_GPU"), nullptr) << "no GPU was found";
    GTEST_SKIP() << "no GPU";
  }
};

inline Matrix by_reference(const Unit& unit, const Operands& operands, const Schedule& schedule = {}) {
  return matmul(unit, operands, schedule, {Backend::reference});
}

inline ::testing::AssertionResult gpu_agrees(const Unit& unit, const Operands& operands,
                                             const Schedule& schedule = {}) {
  auto result =
      same_bits(by_reference(unit, operands, schedule), matmul(unit, operands, schedule, {Backend::cuda}));
  if (!result) result << "\nunit: " << to_string(unit) << "\nschedule: " << to_string(schedule);
  return result;
}

inline const Unit& hopper(const Format& format = f16) { return find_instruction("H100", format); }

}  // namespace tcnum::test
