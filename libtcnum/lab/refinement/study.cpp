// The study of mixed-precision iterative refinement: from its options to its cases, and to their rows.
#include "lab/refinement/iteration.hpp"
#include "lab/trials.hpp"
#include "plan/multiword.hpp"

namespace tcnum::detail::lab {
namespace {

/// One way to factorise.
struct FactorCase {
  Design design;
  Equilibration scaling;
  Factorisation how;
};

void refuse_if_idle(const Setup& setup, std::initializer_list<const char*> options, std::string_view reason) {
  for (const char* option : options) {
    if (setup.is_given(option)) fail("option ", option, " has no effect ", reason);
  }
}

Index chosen_order(const Setup& setup) {
  if (const auto& matrix = setup.input().matrix) {
    refuse_if_idle(setup, {"condition", "singular_values", "size"}, "on a matrix that is given");
    check_study_matrix(matrix->shape);
    return matrix->shape.rows;
  }
  const Index n = setup.integer("size", 2);
  if (n > largest_order) fail("option size is ", n, "; the limit is ", largest_order);
  return n;
}

Index chosen_panel(const Setup& setup, Index n) {
  const Index panel = setup.integer("panel", 1);
  if (panel < n) return panel;
  if (setup.input().matrix && !setup.is_given("panel")) return n / 2;
  fail("option panel is ", panel, "; unless it is below the size, ", n, ", the unit has no part");
}

std::vector<Equilibration> chosen_scalings(const Setup& setup) {
  std::vector<Equilibration> scalings = setup.choices<Equilibration>("scaling");
  if (scalings.empty()) scalings = {setup.input().matrix ? Equilibration::two_sided : Equilibration::none};
  if (scalings == std::vector{Equilibration::none}) refuse_if_idle(setup, {"theta"}, "without a scaling");
  const double theta = setup.real("theta");
  if (theta <= 0 || theta > 1) fail("option theta is ", theta, "; it must be above 0, and at most 1");
  return scalings;
}

std::vector<Factorisation> chosen_factorisations(const Setup& setup, const Design& design, Index panel) {
  const Schedule& schedule = design.schedule;
  if (design.unit.model.a.is_integer() && !schedule.multiword)
    fail(design.name,
         " would round the factors to integers; give it a multiword scheme, such as ozaki2-accurate");
  if (schedule.alpha != 1 || schedule.beta != 1 || schedule.out)
    fail(design.name, " sets alpha, beta or the output's format, but the factorisation has its own");
  const Format widest = panel_format({{design.unit, nullptr, schedule}});
  std::vector<Factorisation> all;
  for (const Format& storage :
       setup.is_given("storage") ? setup.each("storage", parse_format) : std::vector{widest}) {
    if (storage.is_integer() || !storage.is_signed || !holds(widest, storage))
      fail("option storage is ", storage, "; for ", design.name,
           " it must be a signed floating-point format within ", widest);
    std::vector<Looking> ways = setup.choices<Looking>("looking");
    if (ways.empty()) ways = {storage == widest ? Looking::right : Looking::left};
    for (const Looking looking : ways) all.push_back({panel, storage, looking});
  }
  return all;
}

/// The largest number of the narrowest format that a scaled matrix passes through. A range wider than f16's
/// needs no filling.
std::optional<double> range_to_fill(const FactorCase& each) {
  // Words that are integers have a grid of their own, whatever the unit's formats.
  const auto plan = plan_multiword(each.design.unit, each.design.schedule);
  const Model& model =
      (plan && plan->kind != MultiwordPlan::Kind::floats ? plan->apparent : each.design.unit).model;
  double largest = HUGE_VAL;
  for (const Format& format : {each.how.storage, model.a, model.b, model.accumulation.format})
    largest = std::min(largest, to_double(format, format.max_code()));
  if (each.scaling == Equilibration::none || largest > to_double(f16, f16.max_code())) return std::nullopt;
  return largest;
}

std::vector<FactorCase> chosen_cases(const Setup& setup, Index panel) {
  std::vector<FactorCase> cases;
  for (const Design& design : setup.designs()) {
    for (const Equilibration scaling : chosen_scalings(setup)) {
      for (const Factorisation& how : chosen_factorisations(setup, design, panel))
        cases.push_back({design, scaling, how});
    }
  }
  if (std::ranges::none_of(cases, [](const FactorCase& each) { return range_to_fill(each).has_value(); }))
    refuse_if_idle(setup, {"theta"}, "unless a format's range is as narrow as f16's");
  return cases;
}

std::vector<Refinement> chosen_refinements(const Setup& setup) {
  const std::vector<Solver> solvers = setup.choices<Solver>("solver");
  if (std::ranges::count(solvers, Solver::gmres) == 0)
    refuse_if_idle(setup, {"gmres_tolerance", "gmres_iterations"}, "without the solver gmres");
  const GmresLimits limits{setup.real("gmres_tolerance"), setup.integer("gmres_iterations", 1)};
  if (limits.tolerance < 0 || limits.tolerance >= 1)
    fail("option gmres_tolerance is ", limits.tolerance, "; it must be at least 0, and below 1");
  std::vector<Refinement> all;
  for (const Solver solver : solvers)
    all.push_back(
        {solver, setup.choice<Residuals>("residuals"), std::ranges::max(setup.integers("steps", 0)), limits});
  return all;
}

std::vector<LinearSystem> chosen_systems(const Setup& setup, Index n, const Execution& execution) {
  const StudyInput& input = setup.input();
  std::vector<LinearSystem> systems;
  if (input.matrix) {
    systems.push_back(given_system(*input.matrix, input.right_side, setup.seed(), execution));
    return systems;
  }
  const std::vector<double> conditions = setup.reals("condition");
  if (std::ranges::min(conditions) < 1) fail("option condition: a condition number is at least 1");
  for (const double condition : conditions) {
    LinearSystem& system = systems.emplace_back(
        random_system(n, condition, setup.choice<SingularValues>("singular_values"), setup.seed()));
    // Exact residuals see past the rounding of b.
    if (setup.choice<Residuals>("residuals") == Residuals::exact) system.x = true_solution(system, execution);
  }
  return systems;
}

struct ScaledFactors {
  Factors factors;
  double theta;
};

/// Unless theta is given, it is lowered until the factors' growth fits, or the scaled matrix would be
/// below 1.
ScaledFactors factorise_in_range(const Setup& setup, const FactorCase& each, const SquareMatrix& a,
                                 const Execution& execution) {
  const Resolved<Prediction> design = setup.resolve(each.design, execution);
  const auto factorise = [&](double largest) {
    return Factors(a, equilibrate(a, each.scaling, largest), design, each.how);
  };
  const std::optional<double> largest = range_to_fill(each);
  if (!largest) return {factorise(1), no_figure};
  for (double theta = setup.real("theta");; theta /= 10) {
    Factors factors = factorise(theta * *largest);
    if (factors.breakdown() != Breakdown::overflow || setup.is_given("theta") || theta * *largest < 10)
      return {std::move(factors), theta};
  }
}

std::string outcome_of(const Factors& factors, const Iterate& first, const Iterate& last) {
  if (const std::optional<Breakdown>& breakdown = factors.breakdown()) return concat(*breakdown);
  if (last.converged) return "converged";
  const bool is_worse = std::isnan(last.backward_error) || last.forward_error > 2 * first.forward_error;
  return is_worse ? "diverged" : "not converged";
}

void append_iterate(Table& table, const Setup& setup, const Factors& factors, const Iterate& first,
                    const Iterate& last) {
  // Among trials, one that gave up early must not pass for a quick one.
  const auto count = [&](Index value) {
    if (!is_summarised(setup)) return Cell(value);
    return Cell(last.converged ? static_cast<double>(value) : no_figure);
  };
  append(table, {{"converged", Index{last.converged}},
                 {"steps", count(last.steps)},
                 {"iterations", count(last.iterations)},
                 {"first_error", first.forward_error},
                 {"forward_error", last.forward_error},
                 {"backward_error", last.backward_error},
                 {"componentwise_backward", last.componentwise_backward},
                 {"outcome", outcome_of(factors, first, last)}});
}

void append_case(Table& table, const Setup& setup, const FactorCase& each, const LinearSystem& system,
                 const std::vector<Refinement>& refinements, const Execution& execution) {
  const auto [factors, theta] = factorise_in_range(setup, each, system.a, execution);
  setup.notes().add(
      concat(each.design.name, ", scaling ", each.scaling, ", storage ", each.how.storage, ", in an update"),
      factors.notes());
  const std::vector<Index> limits = setup.integers("steps", 0);
  const bool is_unscaled = chosen_scalings(setup) == std::vector{Equilibration::none};
  for (const Refinement& refinement : refinements) {
    const std::vector<Iterate> history =
        factors.breakdown() ? std::vector<Iterate>(1) : refine(system, factors, refinement, execution);
    for (const Index limit : limits) {
      append(table, {{"design", each.design.name},
                     {"condition", system.condition},
                     {"scaling", concat(each.scaling)},
                     {"storage", concat(each.how.storage)},
                     {"looking", concat(each.how.looking)},
                     {"solver", concat(refinement.solver)}});
      if (limits.size() > 1) append(table, {{"step_limit", limit}});
      if (!is_unscaled) append(table, {{"theta", theta}});
      append_iterate(table, setup, factors, history.front(),
                     history[std::min<Index>(limit, std::ssize(history) - 1)]);
    }
  }
}

Table run_refinement(const Setup& setup) {
  const Index n = chosen_order(setup);
  const Index panel = chosen_panel(setup, n);
  const std::vector<FactorCase> cases = chosen_cases(setup, panel);
  const std::vector<Refinement> refinements = chosen_refinements(setup);
  const Index parts =
      1 + std::ssize(cases) * (setup.input().matrix ? 1 : std::ssize(setup.list("condition")));
  Index part = 0;
  const std::vector<LinearSystem> systems = chosen_systems(setup, n, setup.begin_part(part++, parts));
  Table table{concat("Iterative refinement: n = ", n, ", panels of ", panel, ", ",
                     setup.input().matrix
                         ? "the given matrix"
                         : concat(setup.choice<SingularValues>("singular_values"), " singular values"),
                     refinements.front().residuals == Residuals::exact ? ", exact residuals" : ""),
              {}};
  for (const FactorCase& each : cases) {
    for (const LinearSystem& system : systems)
      append_case(table, setup, each, system, refinements, setup.begin_part(part++, parts));
  }
  return table;
}

}  // namespace

StudyEntry refinement_study() {
  const StudyOptions own{
      {"solver", "lu", "What finds each correction: lu, or gmres with the factors as its preconditioner"},
      {"scaling", "",
       "none, two-sided or symmetric; by default two-sided for a given matrix, otherwise none"},
      {"theta", "0.1",
       "The part of a narrow range that a scaled matrix fills; unless given, it falls tenfold at each "
       "overflow"},
      {"storage", "", "The factors' formats, such as f16; by default f32, or f64 if the sums are"},
      {"looking", "", "The order of LU: right or left; by default left only for narrower storage"},
      {"panel", "16", "The columns that are factorised between two updates"},
      {"residuals", "f64", "How they are computed: f64, or exact"},
      {"steps", "30", "The most corrections; several, such as 0..10, give the history"},
      {"gmres_tolerance", "1e-4", "The relative preconditioned residual at which GMRES stops"},
      {"gmres_iterations", "100", "The most that GMRES takes for one correction"}};
  const StudyOptions random{
      {"condition", "1e1,1e2,1e3,1e4,1e5,1e6,1e7,1e8,1e9", "Condition numbers, in the 2-norm"},
      {"singular_values", "geometric", "How they fall: geometric, arithmetic, one-small or one-large"},
      {"size", "128", "The order of the matrix"}};
  return {{.name = "refinement",
           .summary = "Iterative refinement of your matrix or of random ones, with LU on a unit",
           .options = joined({own,
                              in_group("Random matrices", random),
                              design_options("H100,fma:f32", "bf16,f16,tf32"),
                              {seed_option()}}),
           .takes_matrix = true},
          run_refinement,
          {"design", "condition", "scaling", "storage", "looking", "solver", "step_limit"}};
}

}  // namespace tcnum::detail::lab
