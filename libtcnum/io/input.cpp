#include "io/input.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <system_error>

namespace tcnum::detail {
namespace {

class OpenFile {
 public:
  explicit OpenFile(const std::filesystem::path& path)
      : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) fail("cannot open it: ", system_error_text());
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor_); }

  struct stat status() const {
    struct stat result {};
    if (fstat(descriptor_, &result) != 0) fail("cannot read it: ", system_error_text());
    return result;
  }

  void read_at(std::uint64_t offset, std::span<std::byte> to) const {
    while (!to.empty()) {
      const ssize_t count = pread(descriptor_, to.data(), to.size(), static_cast<off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0)
        fail("cannot read it: ", count < 0 ? system_error_text() : "it shrank while being read");
      offset += static_cast<std::uint64_t>(count);
      to = to.subspan(static_cast<std::size_t>(count));
    }
  }

  std::string read_to_end(std::uint64_t limit) const {
    std::string bytes;
    std::array<char, 1 << 16> buffer;
    while (const ssize_t count = read(descriptor_, buffer.data(), buffer.size())) {
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail("cannot read it: ", system_error_text());
      if (bytes.size() + static_cast<std::size_t>(count) > limit)
        fail("it goes on past ", limit, " bytes, the limit for a pipe or device");
      bytes.append(buffer.data(), static_cast<std::size_t>(count));
    }
    return bytes;
  }

 private:
  int descriptor_;
};

}  // namespace

Input Input::from_bytes(std::string bytes) {
  const auto held = std::make_shared<const std::string>(std::move(bytes));
  return {held->size(), [held](std::uint64_t offset, std::span<std::byte> to) {
            std::memcpy(to.data(), held->data() + offset, to.size());
          }};
}

Input Input::from_file(const std::filesystem::path& path, std::uint64_t pipe_limit) {
  const auto file = std::make_shared<const OpenFile>(path);
  const struct stat status = file->status();
  if (S_ISDIR(status.st_mode)) fail("it is a folder, not a file");
  if (!S_ISREG(status.st_mode)) return from_bytes(file->read_to_end(pipe_limit));
  return {static_cast<std::uint64_t>(status.st_size),
          [file](std::uint64_t offset, std::span<std::byte> to) { file->read_at(offset, to); }};
}

void Input::require(std::uint64_t offset, std::uint64_t count, std::string_view what) const {
  if (offset <= size_ && count <= size_ - offset) return;
  fail("the file is cut short: ", what, " takes ", count, " bytes, but only ",
       size_ - std::min(offset, size_), " are there");
}

void Input::fetch(std::uint64_t offset, std::span<std::byte> to) const {
  if (!to.empty()) fetch_(offset, to);
}

std::string Input::read(std::uint64_t offset, std::uint64_t count, std::string_view what) const {
  require(offset, count, what);
  std::string bytes(count, '\0');
  fetch(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::string Input::read_all(std::uint64_t limit, std::string_view what) const {
  if (size_ > limit) fail("it has ", size_, " bytes, and the limit for ", what, " is ", limit);
  return read(0, size_, what);
}

std::uint64_t from_little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = bytes.size(); i-- > 0;) value = value << 8 | static_cast<unsigned char>(bytes[i]);
  return value;
}

std::string to_little_endian(std::uint64_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> 8 * i);
  return text;
}

std::string system_error_text() { return std::generic_category().message(errno); }

std::string quoted_path(std::string_view path) {
  constexpr std::size_t longest = 117;
  if (path.size() <= longest) return detail::quoted(path);
  return detail::quoted(concat("...", path.substr(path.size() - longest)));
}

}  // namespace tcnum::detail
