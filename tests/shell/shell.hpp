// Runs the command as a user does.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string>

#include "helpers/assertions.hpp"
#include "helpers/scratch.hpp"

namespace tcnum::test {

struct Outcome {
  int status = 0;  ///< 128 plus its number, after a signal.
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

/// A scratch folder with a link to data/, where `tcnum` is on the PATH.
class Shell : public Scratch {
 public:
  Shell();

  /// Runs a line of bash in the folder.
  Outcome run(const std::string& line) const;
  /// The standard output of a line that must succeed.
  std::string output(const std::string& line) const;
  /// Whether the line ends with status 2, and a message that holds each of `parts`.
  ::testing::AssertionResult refuses(const std::string& line,
                                     std::initializer_list<std::string_view> parts) const;

 private:
  Scratch streams_;
};

}  // namespace tcnum::test
