#include "analysis/fit/search.hpp"
#include "format/text.hpp"

namespace tcnum::detail::fitting {
namespace {

/// Asks which other values of one knob reproduce every output too.
class Survey {
 public:
  Survey(const Observations& data, const Knobs& knobs, const Guess& guess)
      : data_(data), knobs_(knobs), guess_(guess) {}

  bool fits(Knob knob, int value) {
    if (value == guess_[knob]) return true;
    const Unit unit = knobs_.unit(with(guess_, knob, value));
    const auto refutes = [&](const Probe& probe) { return !data_.reproduces(unit, probe); };
    if (std::any_of(witnesses_.rbegin(), witnesses_.rend(), refutes)) return false;
    Probe probe;
    for (Index n = 0; n < data_.size(); ++n) {
      if (!knobs_.matters(guess_, knob, value, data_.traits(n))) continue;
      data_.load(n, probe);
      if (!refutes(probe)) continue;
      witnesses_.push_back(probe);
      return false;
    }
    return true;
  }

  /// Empty if there is only one.
  std::vector<std::string> values(Knob knob) {
    if (is_size(knob) && knob != extra_blocks) return range(knob);
    std::vector<std::string> found;
    for (int value = 0; value <= knobs_.most(knob); ++value) {
      if (knob == extra_blocks && !knobs_.pads_alike(guess_, with(guess_, knob, value))) continue;
      if (fits(knob, value)) found.push_back(spelling(knob, value));
    }
    if (found.size() == 1) return {};
    // A NaN is either shown by some output or not at all.
    return knob == nan_invalid || knob == nan_operand ? std::vector<std::string>{"any"} : found;
  }

 private:
  std::vector<std::string> range(Knob knob) {
    int least = farthest(knob, 0);
    const int most = farthest(knob, knobs_.most(knob));
    if (least == most) return {};
    std::vector<std::string> found;
    const bool with_none = least == 0 && (knob == exponent_floor || knob == dropped_bits);
    if (with_none) found.push_back(spelling(knob, least++));
    // No floor is as good as any that is too low to act.
    const std::string from = with_none && knob == exponent_floor ? "" : spelling(knob, least);
    const std::string to = spelling(knob, most);
    found.push_back(from == to ? to : knob == dropped_bits ? concat(to, "..", from) : concat(from, "..", to));
    return found;
  }

  /// The last value that fits on the way to `end`, by bisection.
  int farthest(Knob knob, int end) {
    int good = guess_[knob];
    if (good == end || !fits(knob, good + (end > good ? 1 : -1))) return good;
    if (fits(knob, end)) return end;
    for (int bad = end; std::abs(bad - good) > 1;) {
      const int middle = (good + bad) / 2;
      (fits(knob, middle) ? good : bad) = middle;
    }
    return good;
  }

  std::string spelling(Knob knob, int value) const {
    const std::vector<Field> all = fields(knobs_.unit(with(guess_, knob, value)));
    return std::find_if(all.begin(), all.end(), [&](const Field& f) { return f.name == Knobs::field(knob); })
        ->value;
  }

  const Observations& data_;
  const Knobs& knobs_;
  const Guess& guess_;
  std::vector<Probe> witnesses_;  // An output that refutes one value tends to refute its neighbours.
};

/// Whether the other knobs give this one a meaning worth reporting.
bool applies(Knob knob, const Model& model) {
  if (knob == nan_operand) return model.nans.rule == NanRule::keep_addend;
  if (knob == extra_blocks) {
    return model.accumulation.addend_subnormals != Subnormals::keep &&
           model.accumulation.result_subnormals == Subnormals::keep;
  }
  return true;
}

}  // namespace

std::vector<Freedom> find_freedoms(const Observations& data, const Knobs& knobs, Guess& guess) {
  Survey survey(data, knobs, guess);
  for (const Knob knob : all_knobs) {
    if (survey.fits(knob, 0)) guess[knob] = 0;
  }
  const Unit unit = knobs.unit(guess);
  std::vector<Freedom> open;
  for (const Field& field : fields(unit)) {
    for (const Knob knob : all_knobs) {
      if (Knobs::field(knob) != field.name || !applies(knob, unit.model)) continue;
      if (auto values = survey.values(knob); !values.empty()) open.push_back({field.name, std::move(values)});
    }
  }
  return open;
}

}  // namespace tcnum::detail::fitting
