// Starting another program.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace tcnum::cli {

/// Runs a program from the PATH to its end, and returns its status as a shell would. Ctrl-C is left to the
/// program, and a request to terminate is passed on to it. Throws if it cannot be started.
int run_program(std::span<const std::string> words);

/// One of those that are installed with the command.
std::filesystem::path own_library(std::string_view name);

/// A library that is known to load, by a path that LD_PRELOAD can hold.
struct Preloaded {
  explicit Preloaded(const std::filesystem::path& file);

  /// In the programs that are started from now on.
  void put_first() const;

  std::string path;
  void* handle;
};

/// Puts a path before the others that a variable such as PATH lists.
void put_first_in(const char* variable, const std::string& path);

/// A private folder that is removed again, with all that is in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::filesystem::path path() const { return path_; }

 private:
  std::string path_;
};

/// A private file that is removed again.
class TemporaryFile {
 public:
  explicit TemporaryFile(std::span<const std::byte> contents);
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  const std::string& path() const { return path_; }
  void read(std::span<std::byte> into) const;

 private:
  std::string path_;
  int descriptor_ = -1;
};

}  // namespace tcnum::cli
