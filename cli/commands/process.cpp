#include "commands/process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <vector>

#include "output/console.hpp"
#include "tcnum/error.hpp"

extern char** environ;

namespace tcnum::cli {
namespace {

std::atomic<pid_t> running_program = 0;

std::string temporary_pattern() {
  return std::filesystem::absolute(std::filesystem::temp_directory_path() / "tcnum-XXXXXX");
}

}  // namespace

int run_program(std::span<const std::string> words) {
  std::vector<char*> arguments;
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  // The program would inherit that this one is ignored.
  std::signal(SIGXFSZ, SIG_DFL);
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments.data(), environ);
      error != 0)
    throw Error("cannot start '" + printable(words[0]) + "': " + std::strerror(error));
  running_program = child;
  // The terminal sends these to the program too.
  for (const int each : {SIGINT, SIGQUIT}) std::signal(each, SIG_IGN);
  for (const int each : {SIGTERM, SIGHUP})
    std::signal(each, [](int received) { kill(running_program, received); });
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw Error(std::string("cannot wait for the program: ") + std::strerror(errno));
  }
  for (const int each : {SIGINT, SIGQUIT, SIGTERM, SIGHUP}) std::signal(each, SIG_DFL);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

std::filesystem::path own_library(std::string_view name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / TCNUM_PRELOAD_FOLDER / name;
}

Preloaded::Preloaded(const std::filesystem::path& file)
    : path(std::filesystem::absolute(file).lexically_normal()),
      handle(dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (handle == nullptr) throw Error("cannot load " + printable(dlerror()));
  if (path.find_first_of(" :") != std::string::npos)
    throw Error("'" + printable(path) + "' cannot be preloaded, since its path has a space or a colon");
}

void Preloaded::put_first() const { put_first_in("LD_PRELOAD", path); }

void put_first_in(const char* variable, const std::string& path) {
  const char* const others = std::getenv(variable);
  setenv(variable, (others == nullptr || *others == '\0' ? path : path + ":" + others).c_str(), 1);
}

TemporaryFolder::TemporaryFolder() : path_(temporary_pattern()) {
  if (mkdtemp(path_.data()) == nullptr)
    throw Error("cannot make '" + printable(path_) + "': " + std::strerror(errno));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

TemporaryFile::TemporaryFile(std::span<const std::byte> contents)
    : path_(temporary_pattern()), descriptor_(mkostemp(path_.data(), O_CLOEXEC)) {
  if (descriptor_ >= 0 && write(descriptor_, contents.data(), contents.size()) == std::ssize(contents))
    return;
  const std::string reason = std::strerror(errno);
  if (descriptor_ >= 0) unlink(path_.c_str());
  throw Error("cannot write '" + printable(path_) + "': " + reason);
}

TemporaryFile::~TemporaryFile() {
  close(descriptor_);
  unlink(path_.c_str());
}

void TemporaryFile::read(std::span<std::byte> into) const {
  if (pread(descriptor_, into.data(), into.size(), 0) != std::ssize(into))
    throw Error("cannot read '" + printable(path_) + "' back");
}

}  // namespace tcnum::cli
