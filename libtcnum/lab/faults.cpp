// One flipped bit in the datapath, and what reaches the output.
#include <cmath>

#include "check/exact/exact_product.hpp"
#include "check/exact/statistics.hpp"
#include "lab/setup.hpp"
#include "ops/gemm/tile_runner.hpp"

namespace tcnum::detail::lab {
namespace {

/// The steps whose value the computation goes on from.
constexpr Step fault_steps[] = {Step::operand_a, Step::operand_b, Step::product, Step::align,
                                Step::partial,   Step::sum,       Step::result};

/// The format of a step's register, or nothing where that holds a sign and a fixed-point magnitude.
std::optional<Format> format_of_register(const Model& model, Step step) {
  if (step == Step::operand_a) return model.a;
  if (step == Step::operand_b) return model.b;
  if (step == Step::partial) {
    if (const auto* tree = std::get_if<Pairwise>(&model.summation)) return tree->format;
    if (const auto* chain = std::get_if<Sequential>(&model.summation)) return chain->format;
  }
  return step == Step::partial || step == Step::result ? std::optional(model.accumulation.format)
                                                       : std::nullopt;
}

/// Counts the values that pass through one step's register, and can flip a bit of one of them.
class Injector final : public Observer {
 public:
  static constexpr int sign_bit = -1;  ///< Of a fixed-point register.

  /// Without a site it only counts.
  Injector(const Model& model, Step step, Index site = -1, int bit = 0)
      : model_(model), step_(step), format_(format_of_register(model, step)), site_(site), bit_(bit) {}

  Index sites() const { return sites_; }
  /// Of the widest fixed-point magnitude seen.
  int width() const { return width_; }

  void observe(Event& event) override {
    if (event.step == Step::block || event.step == Step::partial) grid_.reset();
    if (event.step == Step::align) grid_ = event.exponent;
    if (event.step != step_ || !event.after.is_finite()) return;
    if (format_) {
      if (sites_++ == site_)
        event.after =
            unpack(*format_, pack(*format_, event.after) ^ Code{1} << (bit_ + format_->padding_bits));
      return;
    }
    // A zero has no exponent to place a register by, and only an aligned sum has a fixed point.
    const std::optional<int> quantum = step_ == Step::product ? product_quantum(event.exponent) : grid_;
    if (!quantum || event.before.is_zero() || (step_ == Step::product && event.after.is_zero())) return;
    const Number& x = event.after;
    const Uint128 units = x.is_zero()              ? 0
                          : x.exponent >= *quantum ? x.significand << (x.exponent - *quantum)
                                                   : x.significand >> (*quantum - x.exponent);
    width_ = std::max(width_, width_of(units));
    if (sites_++ != site_) return;
    event.after = bit_ == sign_bit ? finite(!x.negative, units, *quantum)
                                   : finite(x.negative, units ^ Uint128{1} << bit_, *quantum);
  }

 private:
  int product_quantum(int product_tag) const {
    if (model_.a.is_integer()) return 0;
    if (const auto& rounded = model_.multiplication.format) return product_tag - rounded->fraction_bits;
    const int scale_bits = model_.scaling ? 2 * model_.scaling->format.fraction_bits : 0;
    return product_tag - model_.a.fraction_bits - model_.b.fraction_bits - scale_bits;
  }

  const Model& model_;
  Step step_;
  std::optional<Format> format_;
  Index site_;
  int bit_;
  std::optional<int> grid_;
  Index sites_ = 0;
  int width_ = 0;
};

/// One output and one of its values at a step. Every bit is tried at the same targets, so that bits compare
/// fairly.
struct FaultTarget {
  Position at;
  Index site;
  Code clean;
};

struct RegisterSites {
  std::vector<FaultTarget> targets;
  std::vector<const char*> roles;  ///< Of each bit, from the least.
};

RegisterSites sample_register(const Problem& problem, Step step, Index samples, std::uint64_t seed) {
  RegisterSites sites;
  int width = 0;
  for (Index n = 0; n < samples && problem.shape.size() > 0; ++n) {
    const std::uint64_t key = mix(seed, static_cast<std::uint64_t>(n));
    const auto below = [&](Index count, std::uint64_t word) {
      return static_cast<Index>(mix(key, word) % static_cast<std::uint64_t>(count));
    };
    const Position at = problem.shape.position(below(problem.shape.size(), 0));
    Injector counter(problem.model(), step);
    const Code clean = observe_output(problem, at, &counter);
    if (counter.sites() == 0 || !unpack(problem.out, clean).is_finite()) continue;
    sites.targets.push_back({at, below(counter.sites(), 1), clean});
    width = std::max(width, counter.width());
  }
  if (sites.targets.empty()) return sites;

  const std::optional<Format> format = format_of_register(problem.model(), step);
  const bool floating = format && !format->is_integer();
  sites.roles.assign(format ? format->fraction_bits : width, floating ? "fraction" : "magnitude");
  if (floating) sites.roles.insert(sites.roles.end(), format->exponent_bits, "exponent");
  if (!format || format->is_signed) sites.roles.push_back("sign");
  return sites;
}

/// The first trial settles how wide a magnitude is, so that all trials have the same bits.
std::vector<const char*> roles_in_first_trial(const Setup& setup, const Design& design, Step step) {
  const Setup first = setup.for_trial(0);
  Schedule schedule = design.schedule;
  schedule.seed -= static_cast<std::uint64_t>(setup.trial());
  const Sample sample = first.sample(design, first.length());
  const BoundProduct product(design.unit, sample.operands(design.unit), schedule);
  return sample_register(product.problem, step, first.integer("samples", 1), first.seed()).roles;
}

void append_fault_outcomes(Table& table, const Problem& problem, Step step, int bit,
                           const std::vector<FaultTarget>& targets) {
  Index non_finite = 0;
  std::vector<double> changes;
  for (const FaultTarget& target : targets) {
    Injector injector(problem.model(), step, target.site, bit);
    const Code code = observe_output(problem, target.at, &injector);
    if (code == target.clean) continue;
    const Number faulty = unpack(problem.out, code);
    const Number clean = unpack(problem.out, target.clean);
    if (faulty.is_finite()) {
      changes.push_back(in_ulps((Real(faulty) - Real(clean)).number(), clean, problem.out));
    } else {
      ++non_finite;
    }
  }
  append(table,
         {{"reached", fraction(non_finite + std::ssize(changes), std::ssize(targets))},
          {"non_finite", fraction(non_finite, std::ssize(targets))},
          {"median_ulps", median(changes)},
          {"max_ulps", changes.empty() ? no_figure : *std::max_element(changes.begin(), changes.end())}});
}

std::vector<Step> chosen_fault_steps(const Setup& setup) {
  const std::vector<std::string> names = setup.list("step");
  if (names.empty()) return {std::begin(fault_steps), std::end(fault_steps)};
  return setup.each("step", [](const std::string& name) {
    for (const Step step : fault_steps) {
      if (folded(to_string(step)) == folded(name)) return step;
    }
    fail("no fault can be put at ", detail::quoted(name), "; use ", join(fault_steps));
  });
}

Table run_faults(const Setup& setup) {
  const std::vector<Design> designs = setup.designs();
  const std::vector<Step> steps = chosen_fault_steps(setup);
  const std::vector<Index> bits = setup.integers("bit", 0);
  const Index samples = setup.integer("samples", 1);
  Table table{concat("One flipped bit, in each of ", samples, " outputs: ", setup.describe_data()), {}};
  Index part = 0;
  for (const Design& design : designs) {
    const Sample sample = setup.sample(design, setup.length());
    const Operands operands = sample.operands(design.unit);
    setup.notes().add(design.name, find_notes(setup.resolve(design, {}), operands));
    const BoundProduct product(design.unit, operands, design.schedule);
    for (const Step step : steps) {
      RegisterSites sites = sample_register(product.problem, step, samples, setup.seed());
      if (setup.trial() > 0) sites.roles = roles_in_first_trial(setup, design, step);
      if (sites.targets.empty() && setup.is_given("step"))
        fail("no finite value of ", design.name, " passes a register at the step ", step);
      for (int bit = 0; bit < std::ssize(sites.roles); ++bit) {
        if (!bits.empty() && std::count(bits.begin(), bits.end(), bit) == 0) continue;
        setup.begin_part(part, std::ssize(designs) * std::ssize(steps));
        const bool own_sign =
            !format_of_register(design.unit.model, step) && bit + 1 == std::ssize(sites.roles);
        append(table, {{"design", design.name},
                       {"step", to_string(step)},
                       {"bit", Index{bit}},
                       {"role", sites.roles[bit]}});
        append_fault_outcomes(table, product.problem, step, own_sign ? Injector::sign_bit : bit,
                              sites.targets);
      }
      ++part;
    }
  }
  if (table.rows() == 0)
    fail(bits.empty() ? "no output is finite and has a term, so there is nowhere to put a fault"
                      : "no register has a bit numbered " + setup.text("bit"));
  return table;
}

}  // namespace

StudyEntry faults_study() {
  return {{"faults", "How often and how far one flipped bit of the datapath reaches the output",
           joined({design_options("H100", "bf16"),
                   {{"step", "",
                     "Where to flip, of " + join(fault_steps) + "; all that the unit has, unless given"},
                    {"bit", "", "Which bits, from 0 for the least; all, unless given"},
                    {"samples", "400", "Faults for each bit"}},
                   data_options("64", "32")}),
           true},
          run_faults,
          {"design", "step", "bit", "role"}};
}

}  // namespace tcnum::detail::lab
