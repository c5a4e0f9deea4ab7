// Writing a file so that a failure never leaves a part of it. Part of tcnum::io.
#pragma once

#include <filesystem>
#include <string_view>

#include "tcnum/error.hpp"

namespace TCNUM_EXPORT tcnum {

/// Collects bytes out of sight, and puts them in place of `path` on commit(). Destroyed before that, it
/// leaves nothing behind. A symbolic link is followed, a file that is replaced keeps its permissions, and a
/// device or pipe is written directly. Every failure throws an Error that names the path and the cause.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

/// One OutputFile, written and committed.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Throws if `path` cannot be written, so that a long computation is not in vain. Writes nothing.
void check_writable(const std::filesystem::path& path);

}  // namespace tcnum
