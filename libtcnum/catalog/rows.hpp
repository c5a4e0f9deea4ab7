// What the vendors' tables are written with.
#pragma once

#include <initializer_list>
#include <utility>

#include "model/traits.hpp"
#include "tcnum/catalog.hpp"

namespace tcnum::detail {

/// An architecture's entry, and the names of the instructions that have more evidence than a report.
class Table {
 public:
  Table(Architecture entry, Evidence evidence, std::vector<std::string_view> proven)
      : entry_(std::move(entry)), evidence_(evidence), proven_(std::move(proven)) {}

  /// `proven` may end a name with '*' to match any rest, or with " a b" to name the operands' formats.
  /// A row with `readings` is disputed.
  void add(std::string name, int m, int n, const Unit& unit, std::vector<Reading> readings = {});
  void add_assumed(std::string name, int m, int n, const Unit& unit);

  Architecture take() { return std::move(entry_); }

 private:
  Architecture entry_;
  Evidence evidence_;
  std::vector<std::string_view> proven_;
};

/// Every (a, b) of these formats.
std::vector<std::pair<Format, Format>> pairs_of(std::initializer_list<Format> formats);

/// IEEE fused multiply-adds in one format.
Model fma_model(const Format& format, Nans nans);

/// An exact sum of `products` integers, wrapped to 32 bits.
Model integer_model(const Format& a, const Format& b, int products);

std::vector<Architecture> nvidia_architectures();
std::vector<Architecture> amd_architectures();
std::vector<Architecture> virgo_architectures();
std::vector<Architecture> cpu_architectures();

}  // namespace tcnum::detail
