#include "tcnum/fuzz.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <mutex>

#include "format/random.hpp"
#include "hardware/shrink.hpp"
#include "support/text.hpp"
#include "support/workers.hpp"

namespace tcnum {
namespace {

/// One family of inputs for one claim. Their costs differ a hundredfold, so they are given time, not outputs.
struct InputStream {
  std::size_t claim;
  InputFamily family;
  double weight;  ///< The number of families that share the claim's time.
  double seconds = 0;
  std::uint64_t rounds = 0;
  Index cases = 1;  ///< In the next round.
};

/// Long enough to hide a launch, and short enough to end on time.
constexpr double round_seconds = 0.01;
/// With more, a round's matrices would leave the cache.
constexpr Index most_cases = 16;

void check_claim(const Claim& claim) {
  validate(claim.unit);
  const auto inputs = [](const Unit& unit) {
    const Model& model = unit.model;
    return detail::concat(unit.sparsity, " ", model.a, " x ", model.b, " into ", model.accumulation.format,
                          model.scaling ? detail::concat(" with ", model.scaling->format,
                                                         " scales for every ", model.scaling->block)
                                        : "");
  };
  if (inputs(claim.unit) != inputs(claim.instruction)) {
    detail::fail("the model takes ", inputs(claim.unit), ", but ", claim.instruction.name, " takes ",
                 inputs(claim.instruction));
  }
}

void check_fuzz_options(const FuzzOptions& options) {
  if (!std::isfinite(options.seconds) || options.seconds <= 0)
    detail::fail("the time is ", options.seconds, " seconds; it must be finite and above 0");
  if (options.side < 1 || options.side > 4096)
    detail::fail("the side is ", options.side, "; it must be from 1 to 4096");
  if (options.limit < 1)
    detail::fail("the limit is ", options.limit, " counterexamples; it must be at least 1");
  if (options.execution.threads < 0 || options.execution.threads > 1024)
    detail::fail("threads is ", options.execution.threads,
                 "; it must be from 1 to 1024, or 0 for every core");
}

std::vector<InputStream> make_streams(std::span<const Claim> claims, const std::vector<InputFamily>& wanted) {
  if (claims.empty()) detail::fail("there is no instruction to fuzz");
  std::vector<InputStream> streams;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    check_claim(claims[i]);
    const std::vector<InputFamily> suited = input_families(claims[i].instruction);
    std::vector<InputFamily> families = suited;
    if (!wanted.empty())
      std::erase_if(families,
                    [&](InputFamily each) { return std::count(wanted.begin(), wanted.end(), each) == 0; });
    if (families.empty()) {
      detail::fail(claims[i].instruction.name, " has no inputs of ", to_string(wanted), "; it has ",
                   to_string(suited));
    }
    for (const InputFamily family : families)
      streams.push_back({i, family, static_cast<double>(families.size())});
  }
  return streams;
}

class Fuzzer {
 public:
  Fuzzer(const Device& device, std::span<const Claim> claims, const FuzzOptions& options)
      : device_(device),
        claims_(claims),
        options_(options),
        streams_(make_streams(claims, options.families)),
        counts_(claims.size()),
        report_{device.card(), options.seed, detail::thread_count(options.execution.threads)} {
    for (const Claim& claim : claims) report_.tallies.push_back({claim.instruction.name});
  }

  FuzzReport run() {
    const auto work = [this] {
      while (const std::optional<Round> round = next_round()) run_round(*round);
    };
    const auto watch = [this](double /*unused*/) {
      const auto& progress = options_.execution.progress;
      if (progress && !interrupted_ && !progress(std::min(1.0, elapsed() / options_.seconds)))
        interrupted_ = true;
      return true;
    };
    detail::run_workers(report_.threads, work, meter_, 1, watch);
    report_.seconds = elapsed();
    return std::move(report_);
  }

 private:
  struct Round {
    InputStream* stream;
    Recipe recipe;
  };

  struct ClaimCounts {
    std::uint64_t rounds = 0;
    int refutations = 0;
  };

  double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  /// The stream that is furthest behind; but first, one of each claim.
  std::optional<Round> next_round() {
    meter_.add(0);  // Throws if another thread has failed.
    const std::scoped_lock lock(mutex_);
    const bool late = elapsed() >= options_.seconds;
    const auto lead = [&](const InputStream& stream) {
      return std::pair(stream.seconds * stream.weight, counts_[stream.claim].rounds);
    };
    InputStream* next = nullptr;
    for (InputStream& stream : streams_) {
      const ClaimCounts& counts = counts_[stream.claim];
      if (counts.refutations >= options_.limit || (late && counts.rounds > 0)) continue;
      if (next == nullptr || lead(stream) < lead(*next)) next = &stream;
    }
    if (next == nullptr || interrupted_) return std::nullopt;

    // Charged in advance, so that other threads look elsewhere.
    next->seconds += round_seconds;
    ++counts_[next->claim].rounds;
    const std::uint64_t seed = detail::mix(detail::mix(options_.seed, next->claim), next->rounds++);
    return Round{next,
                 {{next->family},
                  next->cases,
                  options_.side,
                  options_.side,
                  claims_[next->claim].instruction.k,
                  seed}};
  }

  void run_round(const Round& round) {
    const std::size_t claim = round.stream->claim;
    const detail::Trial trial{
        device_, claims_[claim], {options_.execution.backend, 1, options_.execution.simd_target}};
    const double began = elapsed();
    const Cases cases = generate(trial.claim.instruction, round.recipe);
    const detail::Outcome outcome = trial.run(cases);

    Index differing = 0;
    Position first;
    if (!same_codes(outcome.device, outcome.emulated)) {
      for_each_position(outcome.device.shape(), [&](const Position& at) {
        if (outcome.differs(at) && differing++ == 0) first = at;
      });
    }
    if (!settle(round, outcome, differing, elapsed() - began)) return;

    Counterexample found = detail::shrink(trial, options_.seed, cases, outcome, first);
    found.seconds = elapsed();
    const std::scoped_lock lock(mutex_);
    report_.counterexamples.push_back(std::move(found));
    if (options_.found) options_.found(report_.counterexamples.back());
  }

  /// Matrix's own comparison may go byte by byte, which would take as long as the emulator.
  static bool same_codes(const Matrix& x, const Matrix& y) {
    return std::memcmp(x.bytes().data(), y.bytes().data(), x.bytes().size()) == 0;
  }

  /// Books a round, and says whether it is to give a counterexample.
  bool settle(const Round& round, const detail::Outcome& outcome, Index differing, double seconds) {
    const std::scoped_lock lock(mutex_);
    InputStream& stream = *round.stream;
    stream.seconds += seconds - round_seconds;
    stream.cases = seconds < round_seconds ? std::min(2 * round.recipe.cases, most_cases)
                                           : std::max(round.recipe.cases / 2, Index{1});
    Tally& tally = report_.tallies[stream.claim];
    tally.outputs += outcome.device.shape().size();
    tally.differing += differing;
    tally.path = {outcome.path.backend, outcome.path.target, 1,
                  tally.path.reference_blocks + outcome.path.reference_blocks};
    return differing > 0 && counts_[stream.claim].refutations++ < options_.limit;
  }

  const Device& device_;
  std::span<const Claim> claims_;
  const FuzzOptions& options_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  detail::Meter meter_;
  std::atomic<bool> interrupted_ = false;

  std::mutex mutex_;  ///< Guards the rest.
  std::vector<InputStream> streams_;
  std::vector<ClaimCounts> counts_;
  FuzzReport report_;
};

}  // namespace

FuzzReport fuzz(const Device& device, std::span<const Claim> claims, const FuzzOptions& options) {
  check_fuzz_options(options);
  return Fuzzer(device, claims, options).run();
}

Index FuzzReport::outputs() const {
  Index sum = 0;
  for (const Tally& tally : tallies) sum += tally.outputs;
  return sum;
}

Index FuzzReport::differing() const {
  Index sum = 0;
  for (const Tally& tally : tallies) sum += tally.differing;
  return sum;
}

}  // namespace tcnum
