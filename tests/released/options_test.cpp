#include <sstream>

#include "shell/shell.hpp"

namespace tcnum::test {
namespace {

/// The command names the first option that it does not know, and the last one keeps it from running.
bool is_known_option(const Shell& shell, const std::string& command, const std::string& option) {
  const std::string given = option.ends_with('=') ? option.substr(0, option.size() - 1) + " 1" : option;
  const Outcome outcome = shell.run("tcnum " + command + " " + given + " --never-an-option");
  return outcome.status == 2 && (outcome.err.find("unknown option") == std::string::npos ||
                                 outcome.err.find("unknown option '--never-an-option'") != std::string::npos);
}

TEST(ReleasedOptions, AreStillAccepted) {
  const Shell shell;
  ASSERT_FALSE(is_known_option(shell, "matmul", "--splitk="));
  std::istringstream lines(contents_of(TCNUM_RELEASED_DIR "/options.txt"));
  int count = 0;
  for (std::string command, line; std::getline(lines, command, ':') && std::getline(lines, line);) {
    const std::string help = shell.output("tcnum " + command + " --help");
    std::istringstream options(line);
    for (std::string option; options >> option; ++count) {
      EXPECT_TRUE(mentions(help, {option.substr(0, option.find('='))})) << command;
      EXPECT_TRUE(is_known_option(shell, command, option)) << command << " " << option;
    }
  }
  EXPECT_GT(count, 500);
}

}  // namespace
}  // namespace tcnum::test
