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
    // The RTX 5000 is a workstation's card, and no member of the RTX 50 series.
    if (product.starts_with("RTX") && product.ends_with("xx") && given.find("000") != std::string::npos)
      return false;
    return names_product(product, given) ||
           (product.ends_with("xx") && given + "xx" == detail::folded(product));
  };
  return given == detail::folded(architecture.name) ||
         std::any_of(architecture.targets.begin(), architecture.targets.end(), as_target) ||
         std::any_of(architecture.gpus.begin(), architecture.gpus.end(), as_product);
}

const Architecture* architecture_named(const std::string& run) {
  // A product that is listed by name may belong elsewhere than its series, as the RTX 2050 does.
  for (const auto names : {lists_product, is_named}) {
    for (const Architecture& architecture : architectures()) {
      if (names(architecture, run)) return &architecture;
    }
  }
  return nullptr;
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
  const std::vector<std::string> runs = word_runs(gpu);
  const Architecture* found = nullptr;
  std::string matched;  // A part of a name that matched, such as "Volta" in "Virgo Volta", is no name.
  bool by_product = false;
  for (const std::string& run : runs) {
    const Architecture* named = architecture_named(run);
    if (named == nullptr || matched.find(run) != std::string::npos) continue;
    matched += run + " ";
    // "Blackwell" is also a word of "RTX Blackwell".
    if (found != nullptr && !found->name.ends_with(named->name) && !named->name.ends_with(found->name))
      detail::fail("the GPU ", detail::quoted(gpu), " is ambiguous: it names both ", found->name, " and ",
                   named->name);
    if (!by_product && (found == nullptr || run != detail::folded(named->name))) found = named;
    by_product = by_product || run != detail::folded(named->name);
  }
  const std::string whole = detail::folded(gpu);
  if (found != nullptr && found->name == "Blackwell" && !by_product) {
    if (whole.find("rtx") != std::string::npos) return *architecture_named("rtxblackwell");
    if (std::ranges::any_of(whole, is_digit))
      detail::fail("the GPU ", detail::quoted(gpu),
                   " is ambiguous: Blackwell (sm_100) and RTX Blackwell (sm_120) differ; give its target");
  }
  if (found != nullptr) return *found;
  if (std::ranges::any_of(runs, [](const std::string& run) { return names_product("RTX xx00", run); }))
    detail::fail(
        "the GPU ", detail::quoted(gpu),
        " is ambiguous: such names stand for Turing or Ada; add the architecture, as in 'RTX 5000 Ada'");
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
