#pragma once

#include <gtest/gtest.h>

#include "ptx/kernel.hpp"

namespace tcnum::test {

/// Whether the kernel stops with an error of this kind, whose message holds `part`.
inline ::testing::AssertionResult stops_with(const std::string& text, unsigned threads,
                                             ptx::KernelError::Kind kind, std::string_view part) {
  Words words(1024);
  try {
    ptx::Module(text).launch("k", {.block = {threads}}, {words});
  } catch (const ptx::KernelError& error) {
    if (error.kind == kind && std::string_view(error.what()).find(part) != std::string_view::npos)
      return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "it stopped with " << error.what();
  }
  return ::testing::AssertionFailure() << "it ran to its end";
}

}  // namespace tcnum::test
