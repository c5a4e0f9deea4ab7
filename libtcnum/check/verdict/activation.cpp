#include <algorithm>
#include <cmath>
#include <numbers>

#include "tcnum/check.hpp"

namespace tcnum {

Activation find_activation(std::string_view name) {
  using Function = double (*)(double);
  static constexpr std::pair<std::string_view, Function> table[] = {
      {"relu", [](double x) { return x < 0 ? 0 : x; }},
      {"leaky-relu", [](double x) { return x < 0 ? 0.01 * x : x; }},
      {"relu2", [](double x) { return x < 0 ? 0 : x * x; }},
      {"gelu", [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }},
      {"gelu-tanh",
       [](double x) {
         return x / 2 *
                (1 + std::tanh(std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x)));
       }},
      {"silu", [](double x) { return x / (1 + std::exp(-x)); }},
      {"sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"tanh", [](double x) { return std::tanh(x); }},
  };
  std::vector<std::string_view> names;
  for (const auto& row : table) names.push_back(row.first);
  return [function = table[EnumNames{"activation", names}.find(name)].second](std::span<double> values) {
    std::ranges::transform(values, values.begin(), function);
  };
}

}  // namespace tcnum
