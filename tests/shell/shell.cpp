#include "shell/shell.hpp"

#include <sys/wait.h>

#include <cstdlib>

namespace tcnum::test {

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\nstandard output:\n"
                << outcome.out << "standard error:\n"
                << outcome.err;
}

Shell::Shell() { std::filesystem::create_directory_symlink(TCNUM_DATA_DIR, path("data")); }

Outcome Shell::run(const std::string& line) const {
  streams_.write("script", "cd '" + path() + "' || exit\nPATH='" TCNUM_COMMAND_DIR "':$PATH\n" + line + "\n");
  const int status =
      std::system(("cd '" + streams_.path() + "' && bash script </dev/null >out 2>err").c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), streams_.read("out"),
          streams_.read("err")};
}

std::string Shell::output(const std::string& line) const {
  const Outcome outcome = run(line);
  EXPECT_EQ(outcome.status, 0) << line << "\n" << outcome;
  return outcome.out;
}

::testing::AssertionResult Shell::refuses(const std::string& line,
                                          std::initializer_list<std::string_view> parts) const {
  const Outcome outcome = run(line);
  return outcome.status == 2 ? mentions(outcome.err, parts) : ::testing::AssertionFailure() << outcome;
}

}  // namespace tcnum::test
