// An order as a profile states it: once for every K.
#pragma once

#include "model/field_table.hpp"
#include "tcnum/profile.hpp"

namespace tcnum::detail {

/// Removes an option from the settings, and gives its value.
std::optional<std::string> take_setting(Settings& settings, std::string_view name);

/// What every order has, whatever it computes.
struct OrderHead {
  OrderHead() = default;
  /// Reads the note and the unit. Leaves the other options before any region in `settings`, and the regions
  /// in `line`.
  OrderHead(std::string_view& line, Settings& settings);

  std::string instruction;  ///< Empty for the library's usual one.
  bool on_cores = false;
  std::string note;  ///< An order with a note is a guess.
};

struct KernelOrder : OrderHead {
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
  /// `take_own` may first remove options that are no schedule's.
  explicit KernelOrder(std::string_view line, const std::function<void(Settings&)>& take_own = {});

  std::string text;
  Steps steps;
  std::vector<Part> parts;
};

struct AttentionOrder : OrderHead {
  explicit AttentionOrder(std::string_view line);

  AttentionKernel kernel = AttentionKernel::cudnn;
  AttentionSchedule schedule;
  bool is_unfused = false;
};

struct ConvolutionOrder {
  explicit ConvolutionOrder(std::string_view line);

  ConvolutionSchedule layout;  ///< But for its product and its regions.
  bool is_finite_only = false;
  KernelOrder product;
};

}  // namespace tcnum::detail
