// The first stage of a search: every schedule of one family, on a few outputs.
#pragma once

#include "analysis/identify/families.hpp"
#include "analysis/identify/trial.hpp"

namespace tcnum::detail {

/// The outputs that candidates meet first.
struct Hurdles {
  std::vector<Window> probes;  ///< Single outputs.
  Window window;               ///< About a million products.

  Hurdles(const GivenResult& actual, Index k);
};

struct Lead {
  const SuspectFamily* family = nullptr;
  std::vector<const Suspect*> members;
  Schedule schedule;
  bool confirmed = false;  ///< The window was the whole result.
};

struct Screening {
  std::vector<Lead> standing;
  std::vector<Lead> fallen;  ///< The plainest, and a few that came furthest.
  Index tried = 0;
  std::string refusal;  ///< Why the family cannot take the operands, if it cannot.
};

/// `known` has the output's format and the conversion. Needs the default FloatEnvironment.
Screening screen(const SuspectFamily& family, const Schedule& known, const GivenResult& actual,
                 const Hurdles& hurdles, const Execution& execution);

}  // namespace tcnum::detail
