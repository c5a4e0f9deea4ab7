// The first stage of a search: every schedule of one family, on a few outputs.
#pragma once

#include "check/identify/families.hpp"
#include "check/identify/trial.hpp"

namespace tcnum::detail {

/// The outputs that candidates meet first.
struct FirstOutputs {
  std::vector<Window> probes;  ///< Single outputs.
  Window window;               ///< About a million products.

  FirstOutputs(const GivenResult& actual, Index k);
};

struct Hypothesis {
  const UnitFamily* family = nullptr;
  std::vector<const NamedUnit*> members;
  Schedule schedule;
  bool confirmed = false;  ///< The window was the whole result.
};

struct Screening {
  std::vector<Hypothesis> passed;
  std::vector<Hypothesis> rejected;  ///< The plainest, and a few that came furthest.
  Index tried = 0;
  std::string refusal;  ///< Why the family cannot take the operands, if it cannot.
};

/// The rarer orders are many, and are tried only if the usual ones give no match.
enum class Orders : std::uint8_t { usual, rarer };

/// `known` has the output's format and the conversion. Needs the default FloatEnvironment.
Screening screen(const UnitFamily& family, const Schedule& known, std::span<const std::string> fixed,
                 Orders orders, const GivenResult& actual, const FirstOutputs& first_outputs,
                 const Execution& execution);

}  // namespace tcnum::detail
