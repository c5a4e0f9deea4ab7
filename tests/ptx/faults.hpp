// Expectations of kernels that must be stopped.
#pragma once

#include <gtest/gtest.h>

#include <numeric>

#include "ptx/kernel.hpp"

namespace tcnum::test {

/// 0, 1, 2 and so on.
inline Words counting_words(std::size_t count) {
  Words words(count);
  std::iota(words.begin(), words.end(), 0);
  return words;
}

/// Whether `run` throws a KernelError of this kind, with these words.
inline testing::AssertionResult is_stopped(const std::function<void()>& run, ptx::KernelError::Kind kind,
                                           std::string_view words) {
  try {
    run();
  } catch (const ptx::KernelError& error) {
    const bool fits = error.kind == kind && std::string_view(error.what()).find(words) != std::string::npos;
    return testing::AssertionResult(fits) << to_string(error.kind) << ": " << error.what();
  }
  return testing::AssertionFailure() << "the kernel ran to its end";
}

/// The same for a whole module, and one block.
inline testing::AssertionResult stops_with(const std::string& text, std::uint32_t threads,
                                           ptx::KernelError::Kind kind, std::string_view words) {
  Words data = counting_words(1024);
  return is_stopped([&] { ptx::Module(text).launch("k", {.block = {threads}}, {data}); }, kind, words);
}

/// The same for a few lines.
inline testing::AssertionResult is_stopped(const std::string& body, std::uint32_t threads,
                                           ptx::KernelError::Kind kind, std::string_view words) {
  return stops_with(kernel_of(body), threads, kind, words);
}

}  // namespace tcnum::test
