#include "io/json.hpp"
#include "tcnum/fit.hpp"

namespace tcnum {

std::string to_json(const Fit& fit) {
  using detail::Json;
  Json json;
  json["fits"] = fit.unit.has_value();
  json["outputs"] = fit.outputs;
  json["model"] = fit.unit ? detail::model_document(*fit.unit) : Json();
  json["open"] = Json::array();
  for (const Freedom& freedom : fit.open) {
    json["open"].push_back({{"field", freedom.field}, {"values", freedom.values}});
    if (!freedom.along_with.empty()) json["open"].back()["along_with"] = freedom.along_with;
  }
  json["nearest"] = nullptr;
  if (fit.nearest) {
    const Position first = fit.first_mismatch.value_or(Position{});
    json["nearest"]["mismatches"] = fit.mismatches;
    json["nearest"]["first"] = {first.batch, first.row, first.column};
    json["nearest"]["model"] = detail::model_document(*fit.nearest);
  }
  return detail::dump(json);
}

}  // namespace tcnum
