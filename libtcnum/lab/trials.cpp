#include "lab/trials.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "check/exact/statistics.hpp"

namespace tcnum::detail::lab {
namespace {

enum class Statistic : std::uint8_t { min, q1, median, q3, max, mean, sd, none };

EnumNames enum_names(Statistic /*unused*/) {
  static constexpr std::string_view names[] = {"min", "q1", "median", "q3", "max", "mean", "sd", "none"};
  return {"statistic", names};
}

/// Empty for "none".
std::vector<Statistic> chosen_statistics(const Setup& setup) {
  std::vector<Statistic> chosen = setup.choices<Statistic>("statistics");
  if (chosen == std::vector{Statistic::none}) return {};
  const std::set<Statistic> distinct(chosen.begin(), chosen.end());
  if (distinct.size() < chosen.size() || distinct.contains(Statistic::none))
    fail("option statistics takes each statistic once, or none alone");
  return chosen;
}

/// Between the two nearest of the sorted values, as NumPy and R have it.
double quantile_of(const std::vector<double>& sorted, double part) {
  const double place = part * static_cast<double>(sorted.size() - 1);
  const double below = sorted[static_cast<std::size_t>(std::floor(place))];
  const double above = sorted[static_cast<std::size_t>(std::ceil(place))];
  const double weight = place - std::floor(place);
  return below == above ? below : (1 - weight) * below + weight * above;
}

double statistic_of(const std::vector<double>& sorted, Statistic statistic) {
  if (sorted.empty()) return no_figure;
  if (statistic <= Statistic::max) return quantile_of(sorted, static_cast<int>(statistic) / 4.0);
  const auto count = static_cast<double>(sorted.size());
  const double mean = sorted.front() == sorted.back()
                          ? sorted.front()
                          : std::accumulate(sorted.begin(), sorted.end(), 0.0) / count;
  if (statistic == Statistic::mean) return mean;
  Norm deviations;
  for (const double value : sorted) deviations.add(value - mean);
  return count > 1 ? deviations.value() / std::sqrt(count - 1) : no_figure;
}

Cell cell_at(const Column& column, Index row) {
  return std::visit([&](const auto& values) { return Cell(values.at(row)); }, column.values);
}

/// One cell's values in the trials that have a figure for it, sorted.
std::vector<double> figures_across(const std::vector<Table>& trials, std::size_t column, Index row) {
  std::vector<double> figures;
  for (const Table& trial : trials) {
    const Cell cell = cell_at(trial.columns.at(column), row);
    const auto* whole = std::get_if<Index>(&cell);
    const double figure = whole != nullptr ? static_cast<double>(*whole) : std::get<double>(cell);
    if (!std::isnan(figure)) figures.push_back(figure);
  }
  std::ranges::sort(figures);
  return figures;
}

/// One cell's text if the trials agree, and otherwise such as "7 converged, 3 overflow".
std::string tally_across(const std::vector<Table>& trials, std::size_t column, Index row) {
  std::map<std::string, Index> counts;
  for (const Table& trial : trials) ++counts[std::get<std::string>(cell_at(trial.columns.at(column), row))];
  if (counts.size() == 1) return counts.begin()->first;
  std::vector<std::string> parts;
  for (const auto& [text, count] : counts) parts.push_back(concat(count, " ", text));
  return join(parts);
}

Table summarise_trials(const std::vector<Table>& trials, const std::vector<Statistic>& statistics) {
  Table table = trials.front();
  const std::vector<Column> columns = std::exchange(table.columns, {});
  for (const Statistic statistic : statistics) table.statistics.push_back(concat(statistic));
  for (std::size_t n = 0; n < columns.size(); ++n) {
    const std::string& name = columns[n].name;
    const auto agrees = [&](const Table& trial) { return trial.columns.at(n) == columns[n]; };
    if (std::ranges::count(table.parameters, name) > 0 && std::ranges::all_of(trials, agrees)) {
      table.columns.push_back(columns[n]);
      continue;
    }
    // What the operands decide, such as a dynamic number of words, is a measure.
    std::erase(table.parameters, name);
    for (Index row = 0; row < trials.front().rows(); ++row) {
      if (std::holds_alternative<Column::Texts>(columns[n].values)) {
        append(table, {{name, tally_across(trials, n, row)}});
        continue;
      }
      const std::vector<double> figures = figures_across(trials, n, row);
      for (const Statistic statistic : statistics) {
        const std::string heading = statistic == statistics.front() ? name : concat(name, ".", statistic);
        append(table, {{heading, statistic_of(figures, statistic)}});
      }
    }
  }
  return table;
}

Table concatenate_trials(const std::vector<Table>& trials) {
  Table table = trials.front();
  table.columns.clear();
  table.parameters.insert(table.parameters.begin(), "trial");
  for (Index trial = 0; trial < std::ssize(trials); ++trial) {
    for (Index row = 0; row < trials[trial].rows(); ++row) {
      append(table, {{"trial", trial}});
      for (const Column& column : trials[trial].columns) append(table, {{column.name, cell_at(column, row)}});
    }
  }
  return table;
}

Table run_one_trial(const StudyEntry& study, const Setup& setup) {
  Table table = study.run(setup);
  table.instructions = setup.instructions();
  for (const Column& column : table.columns) {
    if (std::ranges::count(study.parameters, column.name) > 0) table.parameters.push_back(column.name);
  }
  return table;
}

}  // namespace

StudyOptions trial_options() {
  return in_group(
      "Trials",
      {{"trials", "1", "How many times to run the study, each time with the next seed"},
       {"statistics", "median,min,max",
        "Of the trials: median, min, max, q1, q3, mean or sd; or none, for each trial's own rows"}});
}

bool is_summarised(const Setup& setup) {
  return setup.integer("trials", 1) > 1 && !chosen_statistics(setup).empty();
}

Table run_trials(const StudyEntry& study, const Setup& setup) {
  constexpr Index most_trials = 10000;
  const Index count = setup.integer("trials", 1);
  const std::vector<Statistic> statistics = chosen_statistics(setup);
  if (count > most_trials) fail("option trials is ", count, "; the limit is ", most_trials);
  if (count == 1 && setup.is_given("statistics")) fail("option statistics needs more trials than one");

  std::vector<Table> trials;
  Steps steps(count);
  for (Index trial = 0; trial < count; ++trial) {
    steps.begin(trial);
    trials.push_back(run_one_trial(study, setup.for_trial(trial)));
  }
  if (count == 1) return trials.front();
  Table table = statistics.empty() ? concatenate_trials(trials) : summarise_trials(trials, statistics);
  // As when the operands are the caller's, and no rounding is stochastic.
  const bool are_alike = std::ranges::count(trials, trials.front()) == count;
  table.title += concat("; ", statistics.empty() ? "" : join(statistics) + " of ", count,
                        are_alike ? " identical trials" : " trials");
  return table;
}

}  // namespace tcnum::detail::lab
