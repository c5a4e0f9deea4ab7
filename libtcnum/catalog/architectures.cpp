#include <algorithm>
#include <iterator>

#include "catalog/rows.hpp"
#include "support/text.hpp"

namespace tcnum {

EnumNames enum_names(Vendor /*unused*/) {
  static constexpr std::string_view names[] = {"NVIDIA", "AMD", "Virgo", "x86", "Arm"};
  return {"vendor", names};
}

std::span<const Architecture> architectures() {
  static const std::vector<Architecture> all = [] {
    std::vector<Architecture> list;
    for (const auto make : {detail::nvidia_architectures, detail::amd_architectures,
                            detail::virgo_architectures, detail::cpu_architectures})
      std::ranges::move(make(), std::back_inserter(list));
    return list;
  }();
  return all;
}

std::string to_string(const Architecture& architecture) {
  if (architecture.gpus.empty()) return architecture.name;
  return detail::concat(architecture.name, " (", detail::join(architecture.targets),
                        "): ", detail::join(architecture.gpus));
}

}  // namespace tcnum
