#include "catalog/rows.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace tcnum::detail {

void Table::add(std::string name, int m, int n, const Unit& unit, std::vector<Reading> readings) {
  const auto names_this = [&](std::string_view pattern) {
    if (pattern.ends_with('*')) return name.starts_with(pattern.substr(0, pattern.size() - 1));
    return pattern == name ||
           (pattern.starts_with(name) && pattern == concat(name, " ", unit.model.a, " ", unit.model.b));
  };
  const Evidence evidence = !readings.empty()                                         ? Evidence::disputed
                            : std::any_of(proven_.begin(), proven_.end(), names_this) ? evidence_
                                                                                      : Evidence::reported;
  entry_.instructions.push_back({unit, entry_.name, std::move(name), m, n, evidence, std::move(readings)});
}

void Table::add_assumed(std::string name, int m, int n, const Unit& unit) {
  add(std::move(name), m, n, unit);
  entry_.instructions.back().evidence = Evidence::assumed;
}

Model integer_model(const Format& a, const Format& b, int products) {
  return {.a = a,
          .b = b,
          .block_size = products,
          .summation = Exact{},
          .accumulation = {.format = s32, .overflow = Overflow::wrap}};
}

std::vector<std::pair<Format, Format>> pairs_of(std::initializer_list<Format> formats) {
  std::vector<std::pair<Format, Format>> pairs;
  for (const Format& a : formats) {
    for (const Format& b : formats) pairs.emplace_back(a, b);
  }
  return pairs;
}

Model fma_model(const Format& format, Nans nans) {
  Model model = fma_chain(format, format).model;
  model.nans = nans;
  return model;
}

}  // namespace tcnum::detail
