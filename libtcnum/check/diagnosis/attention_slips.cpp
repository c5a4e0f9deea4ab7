// The usual slips of attention, each as the outputs that it would give.
#include <numbers>
#include <utility>

#include "check/diagnosis/attention.hpp"
#include "check/diagnosis/runs.hpp"
#include "check/diagnosis/suspects.hpp"
#include "support/integers.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

constexpr std::array<Index, 5> usual_key_tiles{128, 64, 32, 16, 256};

std::vector<KeySums> tiles_of(const OutputKeys& keys, Index tile, bool is_descending) {
  std::vector<KeySums> tiles;
  for (Index first = 0, all = std::ssize(keys.logits); first < all; first += tile) {
    const Index count = std::min(tile, all - first);
    tiles.push_back(KeySums::of(std::span(keys.logits).subspan(first, count),
                                std::span(keys.values).subspan(first, count)));
  }
  if (is_descending) std::ranges::reverse(tiles);
  return tiles;
}

/// Which of the two running sums a slip concerns.
struct RunningSum {
  double KeySums::*member;
  const char* name;
};
constexpr std::array<RunningSum, 2> running_sums_of_attention{
    {{&KeySums::total, "the running sum of the weights"}, {&KeySums::weighted, "the running output"}}};

class AttentionSlips {
 public:
  explicit AttentionSlips(const AttentionWitnesses& witnesses)
      : witnesses_(witnesses), problem_(witnesses.problem), suspects_(witnesses) {}

  std::optional<Cause> run() {
    if (suspects_.evident()) return suspects_.evident();
    for (const auto step :
         {&AttentionSlips::try_masks, &AttentionSlips::try_heads, &AttentionSlips::try_usual_scales,
          &AttentionSlips::try_runs_of_keys, &AttentionSlips::try_padding, &AttentionSlips::try_rescaling,
          &AttentionSlips::try_narrow_scores, &AttentionSlips::fit_scale})
      (this->*step)();
    std::optional<Cause> cause = suspects_.likeliest();
    if (!cause) cause = through_tf32();
    return cause ? cause : narrow_sums();
  }

 private:
  using Kind = Cause::Kind;

  std::vector<double> outputs(const auto& output_of) const {
    return witnesses_.sums([&](const WrongOutput& each) { return output_of(witnesses_.keys_of(each)); });
  }

  void consider_problem(Cause cause, const auto& change) {
    AttentionProblem other = problem_;
    change(other);
    suspects_.consider(outputs([&](const OutputKeys& keys) { return keys.output_under(other); }),
                       std::move(cause));
  }

  void consider_band(const KeyBand& band, const std::string& text) {
    if (band != problem_.band)
      consider_problem({Kind::mask, text}, [&](AttentionProblem& other) { other.band = band; });
  }

  void try_masks() {
    const auto [first, end] = problem_.band;
    const Index lower_right = problem_.k.shape.rows - problem_.q.shape.rows;
    for (const Index shift : {1, -1}) {
      const char* const amount = shift > 0 ? "many" : "few";
      if (problem_.causal)
        consider_band({first, end + shift},
                      concat("the causal mask lets each query see one key too ", amount));
      if (problem_.window > 0)
        consider_band({first - shift, problem_.causal ? end : end + shift},
                      concat("the window has one key too ", amount));
      if (problem_.window > 0) consider_band({first + shift, end + shift}, "the window is one key off");
    }
    AttentionOperands other = static_cast<const AttentionOperands&>(problem_);
    for (const auto& [offset, corner] : {std::pair{Index{0}, "upper left"}, {lower_right, "lower right"}}) {
      other.query_offset = offset;
      other.causal = problem_.causal || problem_.window == 0;
      consider_band(band_of(other),
                    concat(problem_.causal || problem_.window > 0 ? "the mask's diagonal" : "a causal mask",
                           " starts at the ", corner));
    }
    if (problem_.causal)
      consider_band({first, problem_.window > 0 ? end + problem_.window - 1 : KeyBand{}.end},
                    "the causal mask is missing");
    if (problem_.window > 0)
      consider_band({.end = problem_.causal ? end : KeyBand{}.end}, "the window is missing");
    if (problem_.mask)
      consider_problem({Kind::mask, "the mask is missing"}, [](AttentionProblem& own) { own.mask.reset(); });
    if (problem_.mask) try_mask_tensor();
    if (problem_.sinks)
      consider_problem({Kind::missing_sinks, "the sinks are missing"},
                       [](AttentionProblem& own) { own.sinks.reset(); });
  }

  void try_mask_tensor() {
    const Index keys = problem_.k.shape.rows;
    const Index queries = problem_.q.shape.rows;
    consider_problem({Kind::mask, "every head takes the first head's mask"},
                     [](AttentionProblem& other) { other.mask->strides.batch = 0; });
    for (const Index diagonal : {Index{0}, keys - queries}) {
      consider_problem({Kind::mask, "only the causal part of the mask is applied"},
                       [&](AttentionProblem& other) {
                         other.mask.reset();
                         other.band.end = diagonal + 1;
                       });
    }
    for (const Index shift : {1, -1}) {
      suspects_.consider(
          outputs([&](OutputKeys own) {
            const Index moved = std::clamp<Index>(own.query.row + shift, 0, queries - 1) - own.query.row;
            AttentionProblem other = problem_;
            other.band = {problem_.band.first - moved, problem_.band.end - moved};
            own.query.row += moved;
            return own.output_under(other);
          }),
          {Kind::mask, concat("each query takes the mask of the ", shift > 0 ? "next" : "previous", " one")});
      // The keys move the other way under the mask.
      suspects_.consider(outputs([&](OutputKeys own) {
                           for (auto* each : {&own.scores, &own.values})
                             std::rotate(each->begin(), each->begin() + (keys - shift) % keys, each->end());
                           AttentionProblem other = problem_;
                           other.band = {problem_.band.first + shift, problem_.band.end + shift};
                           return own.output_under(other);
                         }),
                         {Kind::mask, concat("the mask is read one key too ", shift > 0 ? "far" : "early")});
    }
  }

  void try_heads() {
    const Index heads = problem_.k.shape.batches;
    const auto consider = [&](const std::string& text, const auto& head_of) {
      suspects_.consider(witnesses_.sums([&](const WrongOutput& each) {
        const OutputKeys keys = witnesses_.keys_of(each, head_of(each.at.batch) % heads);
        return KeySums::of(keys.logits, keys.values).output(keys.sink);
      }),
                         {Kind::wrong_head, text});
    };
    const Index group = problem_.q.shape.batches / heads;
    // The heads of all batches are numbered as one, so each batch may have any divisor of them.
    for (Index own = heads; own > 1; --own) {
      if (heads % own != 0) continue;
      const auto first_of_batch = [=](Index head) { return head / (own * group) * own; };
      if (group > 1)
        consider(concat("head h of Q takes head h mod ", own, " of K and V, and not h div ", group),
                 [=](Index head) { return first_of_batch(head) + head % own; });
      consider("every head of Q takes the first head of K and V", first_of_batch);
      consider("each head of Q takes the next head of K and V",
               [=](Index head) { return first_of_batch(head) + (head / group + 1) % own; });
      consider("each head of Q takes the previous head of K and V",
               [=](Index head) { return first_of_batch(head) + (head / group + own - 1) % own; });
    }
  }

  std::vector<double> under_scale(double scale) const {
    AttentionProblem other = problem_;
    other.scale = scale;
    return witnesses_.each_sum(
        [&](const WrongOutput& each) { return witnesses_.keys_of(each).output_under(other); });
  }

  void try_usual_scales() {
    const double scale = scale_of(problem_);
    const auto head = static_cast<double>(problem_.q.shape.columns);
    for (const auto& [other, text] :
         {std::pair{1.0, "the scale is missing"},
          {scale * scale, "the scale is applied twice"},
          {1 / std::sqrt(head), "the scale is the default, and not the one given"},
          {scale * std::numbers::ln2, "exp2 is used without the factor log2(e)"},
          {scale * std::numbers::log2e, "exp is used with the factor log2(e)"}})
      consider_problem({Kind::score_scale, text},
                       [own = other](AttentionProblem& changed) { changed.scale = own; });
    if (problem_.softcap > 0)
      consider_problem({Kind::score_scale, "the cap is missing"},
                       [](AttentionProblem& other) { other.softcap = 0; });
  }

  /// The best of a coarse grid of factors, and then of ever finer ones around it.
  void fit_scale() {
    if (suspects_.is_settled()) return;
    const double scale = scale_of(problem_);
    double best = 0;
    double least = witnesses_.misfit(under_scale(scale));
    const auto try_exponent = [&](double exponent) {
      const double misfit = witnesses_.misfit(under_scale(scale * std::exp2(exponent)));
      if (misfit < least) best = exponent;
      least = std::min(least, misfit);
    };
    for (int exponent = -4; exponent <= 4; ++exponent) try_exponent(exponent);
    for (int round = 1; round <= 20 && least > 0.25; ++round) {
      const double centre = best;
      for (const double side : {-1, 1}) try_exponent(centre + std::ldexp(side, -round));
    }
    const double shown = std::round(std::exp2(best) * 1e3) / 1e3;
    if (shown != 1)
      suspects_.consider(least, {Kind::score_scale, concat("the scale is ", shown, " times the right one")});
  }

  void try_runs_of_keys() {
    const Index count = problem_.k.shape.rows;
    std::vector<Run> runs = likely_runs(count);
    // Keys that are all lost, or all repeated, leave no output or the same one.
    std::erase_if(runs, [&](const Run& run) { return run.end - run.begin == count; });
    const FittedRun run = find_run(witnesses_, runs, [&](const WrongOutput& each) -> SumsByRun {
      const OutputKeys& keys = witnesses_.keys_of(each);
      // Sums from both ends need no subtraction, which would cancel where the largest weights are lost.
      std::vector<KeySums> before(count + 1), after(count + 1);
      for (Index j = 0, back = count - 1; j < count; ++j, --back) {
        before[j + 1] = before[j] + KeySums::of_key(keys.logits[j], keys.values[j]);
        after[back] = after[back + 1] + KeySums::of_key(keys.logits[back], keys.values[back]);
      }
      return [before = std::move(before), after = std::move(after), sink = keys.sink](const Run& own) {
        return (own.is_repeated ? before[own.end] + after[own.begin] : before[own.begin] + after[own.end])
            .output(sink);
      };
    });
    suspects_.consider(run.misfit, {run.is_repeated ? Kind::repeated_keys : Kind::missing_keys,
                                    describe(run, count, "key")});
  }

  void try_padding() {
    const Index count = problem_.k.shape.rows;
    for (const Index tile : usual_key_tiles) {
      const auto padding = static_cast<double>(round_up(count, tile) - count);
      if (padding == 0) continue;
      suspects_.consider(
          outputs([&](const OutputKeys& keys) {
            return (KeySums::of(keys.logits, keys.values) + KeySums{0, padding, 0}).output(keys.sink);
          }),
          {Kind::mask, concat("the zeros that pad the last tile of ", tile, " keys are not masked")});
    }
  }

  void try_rescaling() {
    for (const Index tile : usual_key_tiles) {
      for (const bool is_descending : {false, true}) {
        const auto consider = [&](const char* name, std::span<const RunningSum> spared) {
          suspects_.consider(outputs([&](const OutputKeys& keys) {
                               KeySums sums;
                               for (const KeySums& next : tiles_of(keys, tile, is_descending)) {
                                 const KeySums old = std::exchange(sums, sums + next);
                                 for (const RunningSum& each : spared)
                                   sums.*each.member = old.*each.member + next.under(sums.most).*each.member;
                               }
                               return sums.output(keys.sink);
                             }),
                             {Kind::missing_rescale, concat(name, " is not rescaled when a tile of ", tile,
                                                            " keys has a larger score")});
        };
        if (tile >= problem_.k.shape.rows) continue;
        for (const RunningSum& each : running_sums_of_attention) consider(each.name, {&each, 1});
        consider("what came before", running_sums_of_attention);
      }
    }
  }

  void try_narrow_scores() {
    for (const Format& narrow : {bf16, f16}) {
      for (const double factor : {1.0, scale_of(problem_), scale_of(problem_) * std::numbers::log2e}) {
        suspects_.consider(outputs([&, carrier = Carrier(narrow)](OutputKeys keys) {
                             for (double& score : keys.scores)
                               score = carrier.widen(carrier.narrow(score * factor)) / factor;
                             return keys.output_under(problem_);
                           }),
                           {Kind::narrow_sums, concat("the scores are rounded to ", narrow)});
      }
    }
  }

  /// The weights are then rounded too, so the operands explain only most of the error.
  std::optional<Cause> through_tf32() const {
    if (received_format(problem_) != f32) return std::nullopt;
    for (const Rounding rounding : {Rounding::rz, Rounding::rne}) {
      const Matrix q = convert(problem_.q, tf32, {rounding});
      const Matrix k = convert(problem_.k, tf32, {rounding});
      const Matrix v = convert(problem_.v, tf32, {rounding});
      AttentionProblem other = problem_;
      other.q = q;
      other.k = k;
      other.v = v;
      if (2 * witnesses_.misfit(witnesses_.exact_outputs(other)) <
          witnesses_.misfit(witnesses_.each_sum(&WrongOutput::exact)))
        return Cause{Kind::conversion, "the operands are rounded to tf32; if that is meant, give --in tf32"};
    }
    return std::nullopt;
  }

  /// The RMS over the witnesses of the distance from the exact output, as a share of a right kernel's.
  double size_of_errors(const std::function<double(const WrongOutput&)>& output_of) const {
    double squares = 0;
    for (const WrongOutput& each : witnesses_.all)
      squares += std::pow((output_of(each) - each.exact) / each.deviation, 2);
    return std::sqrt(squares / static_cast<double>(witnesses_.all.size()));
  }

  /// Such roundings cannot be retraced without every bit of the weights, so only their size is compared.
  std::optional<Cause> narrow_sums() const {
    const Carrier carrier(bf16);
    const double most = size_of_errors([&](const WrongOutput& each) {
      const OutputKeys& keys = witnesses_.keys_of(each);
      KeySums sums;
      for (const KeySums& next : tiles_of(keys, 16, false)) {
        sums = sums + next;
        for (const RunningSum& own : running_sums_of_attention)
          sums.*own.member = carrier.widen(carrier.narrow(sums.*own.member));
      }
      return sums.output(keys.sink);
    });
    // Sums in f16, and longer tiles, err less.
    const double ratio = size_of_errors(&WrongOutput::actual) / most;
    if (!(ratio > 1.0 / 64 && ratio < 4)) return std::nullopt;
    return Cause{Kind::narrow_sums,
                 "no slip fits, but the errors have the size of running sums that are kept in 16 bits"};
  }

  const AttentionWitnesses& witnesses_;
  const AttentionProblem& problem_;
  Suspects suspects_;
};

}  // namespace

std::optional<Cause> find_slip(const AttentionWitnesses& witnesses) {
  return AttentionSlips(witnesses).run();
}

}  // namespace tcnum::detail
