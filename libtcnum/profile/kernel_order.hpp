// An order as a profile states it: once for every K.
#pragma once

#include "model/field_table.hpp"
#include "tcnum/profile.hpp"

namespace tcnum::detail {

struct KernelOrder {
  /// Schedule options, and the rules that turn them into fields for one K.
  struct Steps {
    Settings settings = {};
    Index whole_tile = 0;    ///< The splits' tile, if it divides K.
    bool even_runs = false;  ///< The lanes' run shrinks until each lane of a split has one.

    void apply(Schedule& schedule, Index k) const;
  };

  struct Part {
    Position origin;
    Shape shape;
    Steps steps;
  };

  KernelOrder() = default;
  /// Throws an Error that says what is wrong with the text.
  explicit KernelOrder(std::string_view line);

  std::string text;
  std::string instruction;  ///< Empty for the library's usual one.
  bool on_cores = false;
  Steps steps;
  std::vector<Part> parts;
  std::string note;  ///< An order with a note is a guess.
};

}  // namespace tcnum::detail
