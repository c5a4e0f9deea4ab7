#include "stand_in/cudart/fatbin.hpp"

#include <lz4.h>
#include <zstd.h>

#include <cstdint>
#include <cstring>
#include <optional>

#include "ptx/syntax/limits.hpp"
#include "support/text.hpp"

namespace tcnum::detail::cudart {
namespace {

struct Wrapper {
  std::uint32_t magic;
  std::uint32_t version;
  const char* fatbin;
  const char* const* before_linking;  ///< In version 2, the fatbin of each source file, and then null.
};

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t bytes;
};

struct Image {
  static constexpr std::uint16_t ptx = 1;
  static constexpr std::uint64_t lz4 = 0x2000;
  static constexpr std::uint64_t zstd = 0x8000;
  static constexpr std::uint64_t for_one_card = 0x100000;    ///< As sm_90a is.
  static constexpr std::uint64_t for_one_family = 0x200000;  ///< As sm_100f is.

  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t bytes;
  std::uint32_t compressed_bytes;
  std::uint32_t options;
  std::uint32_t isa_version;
  std::int32_t capability;
  std::uint64_t name;
  std::uint64_t flags;
  std::uint64_t unused;
  std::uint64_t expanded_bytes;

  bool runs_on(int card) const {
    if ((flags & for_one_card) != 0) return capability == card;
    return capability <= card &&
           (capability / 10 == card / 10 || (kind == ptx && (flags & for_one_family) == 0));
  }

  /// The driver takes the most specific.
  std::pair<int, int> rank() const {
    return {capability, (flags & for_one_card) != 0 ? 2 : (flags & for_one_family) != 0 ? 1 : 0};
  }
};

template <class T>
T read_at(const char* place) {
  T value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

std::string text_of(const Image& image, const char* stored) {
  if ((image.flags & (Image::lz4 | Image::zstd)) == 0) return {stored, strnlen(stored, image.bytes)};
  if (image.expanded_bytes > ptx::detail::most_text_bytes)
    fail("the program's PTX has more than ", ptx::detail::most_text_bytes, " bytes");
  std::string text(image.expanded_bytes, '\0');
  const std::size_t bytes =
      (image.flags & Image::zstd) != 0
          ? ZSTD_decompress(text.data(), text.size(), stored, image.compressed_bytes)
          : LZ4_decompress_safe(stored, text.data(), static_cast<int>(image.compressed_bytes),
                                static_cast<int>(text.size()));
  if (bytes != text.size()) fail("the program's PTX cannot be decompressed");
  text.resize(std::strlen(text.c_str()));
  return text;
}

std::optional<EmbeddedPtx> best_in(const char* fatbin, int capability) {
  const auto header = read_at<FatbinHeader>(fatbin);
  if (header.magic != 0xBA55ED50)
    fail("the program's device code is in a container that tcnum does not know");
  std::optional<Image> best;
  const char* stored = nullptr;
  std::pair<int, int> best_code;
  const char* const end = fatbin + header.header_bytes + header.bytes;
  for (const char* place = fatbin + header.header_bytes; place < end;) {
    const auto image = read_at<Image>(place);
    if (image.header_bytes < sizeof image || image.header_bytes + image.bytes > std::uint64_t(end - place))
      fail("the program's device code is damaged");
    place += image.header_bytes;
    if (image.runs_on(capability) && image.kind != Image::ptx) {
      best_code = std::max(best_code, image.rank());
    } else if (image.runs_on(capability) && (!best || image.rank() > best->rank())) {
      best = image;
      stored = place;
    }
    place += image.bytes;
  }
  if (!best) return std::nullopt;
  return EmbeddedPtx{text_of(*best, stored), best->capability, best_code > best->rank()};
}

}  // namespace

std::vector<EmbeddedPtx> find_ptx(const void* wrapper, int capability) {
  const auto& given = *static_cast<const Wrapper*>(wrapper);
  std::vector<const char*> fatbins{given.fatbin};
  for (const char* const* each = given.before_linking; given.version == 2 && *each != nullptr; ++each)
    fatbins.push_back(*each);
  std::vector<EmbeddedPtx> found;
  for (const char* fatbin : fatbins) {
    if (std::optional<EmbeddedPtx> best = best_in(fatbin, capability)) found.push_back(std::move(*best));
  }
  return found;
}

}  // namespace tcnum::detail::cudart
