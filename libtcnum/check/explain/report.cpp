// An explanation as text.
#include <algorithm>
#include <cmath>

#include "check/explain/drawing.hpp"
#include "check/explain/findings.hpp"
#include "support/float_environment.hpp"
#include "support/text.hpp"

namespace tcnum {
namespace {

using detail::concat;

std::string labelled(const std::string& label, const std::string& value) {
  constexpr std::size_t width = 22;
  return concat(label, std::string(width - std::min(label.size(), width - 1), ' '), value, "\n");
}

std::string span_of_k(const ExplainedBlock& block) {
  Index first = -1;
  Index last = -1;
  for (const Event& event : block.events) {
    if (event.step != Step::product || event.k < 0) continue;
    first = first < 0 ? event.k : std::min(first, event.k);
    last = std::max(last, event.k);
  }
  return first < 0       ? "padding alone"
         : first == last ? concat("k = ", first)
                         : concat("k = ", first, " to ", last);
}

/// The blocks that lose the most, as many as a reader will look at, in their order.
std::vector<Index> lossiest_blocks(const std::vector<ExplainedBlock>& blocks) {
  const auto loss = [&](Index n) {
    const double error = std::fabs(blocks[n].alignment.value + blocks[n].rounding.value);
    return std::isnan(error) ? HUGE_VAL : error;
  };
  std::vector<Index> chosen;
  for (Index n = 0; n < std::ssize(blocks); ++n) {
    if (loss(n) > 0) chosen.push_back(n);
  }
  std::stable_sort(chosen.begin(), chosen.end(), [&](Index x, Index y) { return loss(x) > loss(y); });
  chosen.resize(std::min<std::size_t>(chosen.size(), 5));
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

std::string summary_of_blocks(const Explanation& explanation) {
  const std::vector<ExplainedBlock>& blocks = explanation.blocks;
  const std::vector<Index> lossiest = lossiest_blocks(blocks);
  std::string text = concat("\nThere are ", explanation.block_count, " blocks, numbered from 0. ",
                            lossiest.empty() ? "None loses anything.\n" : "These lose the most:\n");
  for (const Index n : lossiest) text += concat("  block ", blocks[n].number, ", ", blocks[n], "\n");
  return text;
}

/// The steps outside the blocks that changed a value.
std::string summary_of_kernel(const Explanation& explanation) {
  constexpr Index most_reductions = 8;
  std::string text;
  Index reductions = 0;
  for (const Event& event : explanation.outside) {
    if (event.before == event.after || (event.step == Step::reduce && ++reductions > most_reductions))
      continue;
    text += concat("  ", event.step, ": ", detail::decimal(event.before), " -> ",
                   detail::decimal(event.after), "\n");
  }
  if (const Index more = std::max<Index>(reductions - most_reductions, 0) + explanation.omitted_reductions;
      more > 0)
    text += concat("  and ", more, " more inexact reductions\n");
  return text.empty() ? text : "\nOutside the unit:\n" + text;
}

}  // namespace

std::vector<Index> notable_blocks(const Explanation& explanation) {
  constexpr Index few = 4;
  std::vector<Index> chosen;
  for (const ExplainedBlock& block : explanation.blocks) {
    const Index n = block.number;
    const bool has_finding = std::any_of(explanation.findings.begin(), explanation.findings.end(),
                                         [&](const Finding& finding) { return finding.block == n; });
    if (explanation.block_count <= few || n == 0 || has_finding) chosen.push_back(n);
  }
  return chosen;
}

void detail::drop_plain_blocks(Explanation& explanation, const std::vector<Index>& wanted) {
  std::vector<Index> kept = notable_blocks(explanation);
  for (const Index n : lossiest_blocks(explanation.blocks)) kept.push_back(explanation.blocks[n].number);
  std::erase_if(explanation.blocks, [&](const ExplainedBlock& block) {
    return std::ranges::count(kept, block.number) + std::ranges::count(wanted, block.number) == 0;
  });
}

const ExplainedBlock& Explanation::block(Index number) const {
  const auto found = std::ranges::lower_bound(blocks, number, {}, &ExplainedBlock::number);
  if (found != blocks.end() && found->number == number) return *found;
  if (number >= 0 && number < block_count)
    detail::fail("block ", number, " was not kept; ask explain() for it");
  detail::fail("there is no block ", number, "; this output has ", block_count, ", numbered from 0");
}

std::string to_string(const Amount& amount) {
  if (amount == Amount{}) return "0";
  const bool is_number = amount.exact.find("0x") != std::string::npos;
  return is_number ? concat(amount.value, " (", amount.exact, ")") : amount.exact;
}

std::string to_string(const ErrorSplit& split) {
  std::string text = concat(labelled("error", to_string(split.total)),
                            labelled("  operand conversion", to_string(split.conversion)),
                            labelled("  alignment", to_string(split.alignment)),
                            labelled("  block rounding", to_string(split.block_rounding)),
                            labelled("  reduction", to_string(split.reduction)),
                            labelled("  epilogue", to_string(split.epilogue)),
                            labelled("  output rounding", to_string(split.output_rounding)));
  text.pop_back();
  return text;
}

std::string to_string(const Finding& finding) {
  return concat(finding.kind, finding.count > 1 ? concat(" (first of ", finding.count, ")") : "", ": ",
                finding.text);
}

std::string to_string(const ExplainedBlock& block) {
  return concat(span_of_k(block), ": alignment error ", block.alignment.value, ", rounding error ",
                block.rounding.value);
}

std::string to_string(const Explanation& explanation, std::span<const Index> blocks) {
  const detail::FloatEnvironment environment;
  const Format& format = explanation.format;
  std::string text = concat(
      labelled(concat("D", explanation.at), concat(detail::decimal(decode(format, explanation.result)), " (",
                                                   format, " ", to_hex(format, explanation.result), ")")),
      labelled("exact", to_string(explanation.exact)), explanation.error, "\n");
  if (!explanation.findings.empty()) text += concat("\n", detail::join(explanation.findings, "\n"), "\n");
  if (std::ssize(blocks) < explanation.block_count) text += summary_of_blocks(explanation);
  for (const Index n : blocks) {
    const ExplainedBlock& block = explanation.block(n);
    text += concat("\nBlock ", n, ", ", block, "\n", detail::draw_block(explanation.unit.model, block));
  }
  if (!blocks.empty()) text += concat("\n", detail::drawing_key, "\n");
  text += summary_of_kernel(explanation);
  text.pop_back();
  return text;
}

std::string to_string(const Explanation& explanation) {
  return to_string(explanation, notable_blocks(explanation));
}

}  // namespace tcnum
