#include "tcnum/check.hpp"
#include "tcnum/explain.hpp"
#include "tcnum/identify.hpp"

#include <cmath>

#include "io/documents/json.hpp"
#include "support/text.hpp"

namespace tcnum {
namespace {

using detail::Json;

/// JSON has no numbers for these three.
Json number_json(double x) {
  return std::isfinite(x) ? Json(x) : Json(std::isnan(x) ? "nan" : x > 0 ? "inf" : "-inf");
}

Json position_json(const Position& at) { return {at.batch, at.row, at.column}; }
Json shape_json(const Shape& shape) { return {shape.batches, shape.rows, shape.columns}; }

Json code_json(const Format& format, Code code) {
  return {{"value", number_json(to_double(format, code))}, {"code", to_hex(format, code)}};
}

Json amount_json(const Amount& amount) {
  return {{"value", number_json(amount.value)}, {"exact", amount.exact}};
}

Json list_json(const auto& items, const auto& item_json) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(item_json(item));
  return list;
}

Json cluster_json(const Cluster& cluster) {
  return {{"kind", to_string(cluster.kind)},
          {"origin", position_json(cluster.origin)},
          {"shape", shape_json(cluster.shape)},
          {"count", cluster.count}};
}

Json candidate_json(const Candidate& candidate) {
  return {{"options", candidate.options},
          {"differing", candidate.differing},
          {"instructions",
           list_json(candidate.instructions, [](const Instruction* row) { return to_string(*row); })}};
}

Json event_json(const Event& event) {
  Json json{{"step", to_string(event.step)}};
  if (event.k != Event::several) json["k"] = event.k == Event::addend ? Json("c") : Json(event.k);
  json["before"] = to_string(event.before);
  json["after"] = to_string(event.after);
  if (event.step == Step::align && !event.before.is_zero()) json["grid"] = event.exponent;
  return json;
}

Json finding_json(const Finding& finding) {
  return {{"kind", to_string(finding.kind)},
          {"block", finding.block ? Json(*finding.block) : Json()},
          {"count", finding.count},
          {"text", finding.text},
          {"event", event_json(finding.event)}};
}

}  // namespace

std::string to_json(const CheckResult& result) {
  Json json{
      {"verdict", to_string(result.verdict)},
      {"format", to_string(result.format)},
      {"shape", shape_json(result.shape)},
      {"checked", result.checked},
      {"differing", result.differing},
      {"wrong", result.wrong},
      {"same_value", result.same_value},
      {"loosely_bounded", result.loosely_bounded},
      {"max_ulps", result.max_ulps},
      {"mean_ulps", result.mean_ulps},
      {"proved", result.proved},
      {"inconclusive", result.inconclusive},
      {"doubt", result.doubt},
      {"excused", result.excused},
      {"error_ratio", result.error_ratio},
      {"margin", result.margin},
      {"max_absolute", result.max_absolute},
      {"max_relative", number_json(result.max_relative)},
      {"cause",
       result.cause ? Json{{"kind", to_string(result.cause->kind)}, {"text", result.cause->text}} : Json()},
      {"worst", nullptr},
      {"clusters", list_json(result.clusters, cluster_json)}};
  if (const auto& worst = result.worst) {
    json["worst"] = {{"at", position_json(worst->at)},
                     {"expected", code_json(result.format, worst->expected)},
                     {"actual", code_json(result.format, worst->actual)},
                     {"ulps", worst->ulps ? Json(*worst->ulps) : Json()},
                     {"least", number_json(worst->least)},
                     {"most", number_json(worst->most)}};
  }
  return detail::dump(json);
}

std::string to_json(const Identification& identification) {
  return detail::dump({{"outputs", identification.outputs},
                       {"tried", identification.tried},
                       {"unconfirmed", identification.unconfirmed},
                       {"matches", list_json(identification.matches, candidate_json)},
                       {"nearest", list_json(identification.nearest, candidate_json)}});
}

std::string to_json(const Explanation& explanation, std::span<const Index> blocks) {
  const auto block_json = [&](Index n) -> Json {
    const ExplainedBlock& block = explanation.block(n);
    return {{"block", n},
            {"alignment", amount_json(block.alignment)},
            {"rounding", amount_json(block.rounding)},
            {"events", list_json(block.events, event_json)}};
  };
  const ErrorSplit& error = explanation.error;
  return detail::dump({{"at", position_json(explanation.at)},
                       {"format", to_string(explanation.format)},
                       {"result", code_json(explanation.format, explanation.result)},
                       {"exact", amount_json(explanation.exact)},
                       {"error",
                        {{"total", amount_json(error.total)},
                         {"conversion", amount_json(error.conversion)},
                         {"alignment", amount_json(error.alignment)},
                         {"block_rounding", amount_json(error.block_rounding)},
                         {"reduction", amount_json(error.reduction)},
                         {"epilogue", amount_json(error.epilogue)},
                         {"output_rounding", amount_json(error.output_rounding)}}},
                       {"findings", list_json(explanation.findings, finding_json)},
                       {"block_count", explanation.block_count},
                       {"blocks", list_json(blocks, block_json)},
                       {"outside", list_json(explanation.outside, event_json)},
                       {"omitted_reductions", explanation.omitted_reductions}});
}

std::string to_json(const Explanation& explanation) {
  return to_json(explanation, notable_blocks(explanation));
}

}  // namespace tcnum
