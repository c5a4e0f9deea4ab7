#include "catalog/spelling.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "model/traits.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

using NameWords = std::vector<std::string>;

constexpr std::string_view ptx_family_names[] = {"mma", "wmma", "wgmma", "tcgen05", ""};

bool starts_with_any(std::string_view word, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return word.starts_with(start); });
}

bool is_any(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

/// Gives the number of scales one spelling, and none where it is the kind's default.
void settle_scale_vector(NameWords& qualifiers) {
  const auto has = [&](std::string_view word) { return std::ranges::count(qualifiers, word) > 0; };
  const char* for_32 = has("kindmxf8f6f4") ? "scalevec1x" : "scalevec2x";
  for (std::string& word : qualifiers) {
    if (word == "block16") word = "scalevec4x";
    if (word == "block32") word = for_32;
  }
  if (has("kindmxf8f6f4") || has("kindmxf4")) std::erase(qualifiers, for_32);
}

/// The words that decide a result, with the qualifiers (which PTX takes in several orders) sorted to the end.
NameWords significant_words(std::string_view name) {
  NameWords words;
  NameWords qualifiers;
  for (const std::string_view given : split_words(name, ".")) {
    std::string word = folded(given);
    if (is_any(word, {"sync", "aligned", "row", "col", "mmaasync", "rn", "ws", "ashift", ""}) ||
        starts_with_any(word, {"ctagroup", "collector"}) || (word == "mma" && !words.empty()))
      continue;
    if (word == "sporderedmetadata") word = "sp";
    // wgmma takes many an n, all with the same arithmetic.
    if (word.starts_with("m64n") && word.find('k') != std::string::npos)
      word.replace(4, word.find('k') - 4, "8");
    const bool is_qualifier = is_any(word, {"satfinite", "rz", "rm", "rp", "and", "xor", "popc"}) ||
                              starts_with_any(word, {"block", "kind", "scalevec"});
    (is_qualifier ? qualifiers : words).push_back(word);
  }
  // wmma leaves out its operands' type if that is f16.
  if (words.size() == 4 && words[0] == "wmma") words.insert(words.begin() + 3, {"f16", "f16"});
  settle_scale_vector(qualifiers);
  std::ranges::sort(qualifiers);
  words.insert(words.end(), qualifiers.begin(), qualifiers.end());
  return words;
}

/// PTX names only the kind. The formats and the shape are in a descriptor.
std::string tcgen05_opcode(const Instruction& row) {
  const std::string start = row.is_sparse() ? "tcgen05.mma.sp" : "tcgen05.mma";
  if (row.model.scaling) {
    const std::size_t kind = row.name.find(".kind::");
    return start + row.name.substr(kind, row.name.find(".f32") - kind);
  }
  const Format& a = row.model.a;
  return concat(start, ".kind::",
                a.is_integer()   ? "i8"
                : a == tf32      ? "tf32"
                : a.bytes() == 2 ? "f16"
                                 : "f8f6f4");
}

using Spellings = std::map<NameWords, std::vector<const Instruction*>>;

const Spellings& spellings_of(const Architecture& architecture) {
  static std::map<const Architecture*, Spellings> all;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  Spellings& spellings = all[&architecture];
  if (!spellings.empty()) return spellings;
  for (const Instruction& row : architecture.instructions) {
    spellings[significant_words(row.name)].push_back(&row);
    if (ptx_family(row) == PtxFamily::tcgen05)
      spellings[significant_words(tcgen05_opcode(row))].push_back(&row);
  }
  return spellings;
}

}  // namespace

std::string to_string(PtxFamily family) { return std::string(ptx_family_names[static_cast<int>(family)]); }

PtxFamily ptx_family(const Instruction& row) {
  const std::string_view first = std::string_view(row.name).substr(0, row.name.find('.'));
  const auto* last = std::end(ptx_family_names) - 1;
  return static_cast<PtxFamily>(std::find(ptx_family_names, last, first) - ptx_family_names);
}

std::string ptx_type(const Format& format) { return format == b1 ? "b1" : tcnum::to_string(format); }

int elements_per_byte(const Instruction& row) {
  const bool is_packed = row.model.a.is_integer() || row.name.find("kind::mxf4") != std::string::npos;
  return is_packed ? 8 / row.model.a.bits() : 1;
}

std::vector<const Instruction*> rows_spelled(const Architecture& architecture, std::string_view name) {
  const Spellings& spellings = spellings_of(architecture);
  const auto found = spellings.find(significant_words(name));
  return found != spellings.end() ? found->second : std::vector<const Instruction*>();
}

}  // namespace tcnum::detail
