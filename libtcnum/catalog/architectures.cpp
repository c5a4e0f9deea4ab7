#include <algorithm>

#include "catalog/rows.hpp"
#include "support/text.hpp"

namespace tcnum {
namespace {

using detail::concat;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// The ways of reading a name as one of ours: every run of its words, folded.
std::vector<std::string> word_runs(std::string_view name) {
  std::vector<std::string> words(1);
  for (const char c : name.substr(0, 200)) {
    if (c == ' ' || c == '-' || c == ':' || c == '/') words.emplace_back();
    words.back() += detail::folded({&c, 1});
  }
  std::vector<std::string> runs;
  for (std::size_t length = words.size(); length > 0; --length) {
    for (std::size_t first = 0; first + length <= words.size(); ++first) {
      runs.push_back(detail::join(std::span(words).subspan(first, length), ""));
    }
  }
  return runs;
}

/// In a product's name a lower-case 'x' stands for any digit, and a series takes a suffix such as "Ti".
bool names_product(std::string_view product, std::string_view given) {
  for (const char c : product) {
    if (c == ' ') continue;
    if (given.empty() || !(c == 'x' ? is_digit(given[0]) : detail::folded({&c, 1})[0] == given[0]))
      return false;
    given.remove_prefix(1);
  }
  if (given.empty()) return true;
  constexpr std::string_view suffixes[] = {"ti", "super", "tisuper", "d", "xt", "xtx", "gre"};
  return product.find('x') != std::string_view::npos &&
         std::count(std::begin(suffixes), std::end(suffixes), given) > 0;
}

bool lists_product(const Architecture& architecture, const std::string& given) {
  return std::any_of(architecture.gpus.begin(), architecture.gpus.end(),
                     [&](const std::string& product) { return detail::folded(product) == given; });
}

bool is_named(const Architecture& architecture, const std::string& given) {
  const auto as_target = [&](const std::string& target) {
    const std::string plain = detail::folded(target);
    return given == plain || (plain.starts_with("sm") && (given == plain + "a" || given == plain + "f"));
  };
  const auto as_product = [&](const std::string& product) {
    return names_product(product, given) ||
           (product.ends_with("xx") && given + "xx" == detail::folded(product));
  };
  return given == detail::folded(architecture.name) ||
         std::any_of(architecture.targets.begin(), architecture.targets.end(), as_target) ||
         std::any_of(architecture.gpus.begin(), architecture.gpus.end(), as_product);
}

}  // namespace

EnumNames enum_names(Vendor /*unused*/) {
  static constexpr std::string_view names[] = {"NVIDIA", "AMD", "Virgo"};
  return {"vendor", names};
}

std::span<const Architecture> architectures() {
  static const std::vector<Architecture> all = [] {
    std::vector<Architecture> list = detail::nvidia_architectures();
    for (Architecture& each : detail::amd_architectures()) list.push_back(std::move(each));
    for (Architecture& each : detail::virgo_architectures()) list.push_back(std::move(each));
    return list;
  }();
  return all;
}

const Architecture& find_architecture(std::string_view gpu) {
  // Longer runs come first, so that "RTX PRO 6000 Blackwell" is not taken for "Blackwell".
  for (const std::string& run : word_runs(gpu)) {
    // A product that is listed by name may belong elsewhere than its series, as the RTX 2050 does.
    for (const auto names : {lists_product, is_named}) {
      for (const Architecture& architecture : architectures()) {
        if (names(architecture, run)) return architecture;
      }
    }
  }
  std::vector<std::string> choices;
  for (const Architecture& each : architectures())
    choices.push_back(each.gpus.empty() ? each.name : concat(each.gpus[0], " (", each.name, ")"));
  detail::fail("unknown GPU ", detail::quoted(gpu),
               "; use a product, an architecture or a target such as sm_90: ", detail::join(choices));
}

std::string to_string(const Architecture& architecture) {
  if (architecture.gpus.empty()) return architecture.name;
  return concat(architecture.name, " (", detail::join(architecture.targets),
                "): ", detail::join(architecture.gpus));
}

}  // namespace tcnum
