#include "tcnum/execution.hpp"

#include "format/text.hpp"

namespace tcnum {

EnumNames enum_names(Backend /*unused*/) {
  static constexpr std::string_view names[] = {"auto", "reference", "simd", "cuda"};
  return {"back end", names};
}

std::string to_string(const CudaPlacement& placement) {
  return detail::concat("GPU ", placement.device, placement.stream == nullptr ? "" : ", on a given stream",
                        placement.device_memory ? ", in its own memory" : "");
}

std::string to_string(const Report& report) {
  using detail::concat;
  std::string text = concat(report.backend, report.target.empty() ? "" : concat(" (", report.target, ")"));
  if (report.backend != Backend::cuda)
    text += concat(" on ", report.threads, report.threads == 1 ? " thread" : " threads");
  if (report.reference_blocks > 0)
    text += concat(", with ", report.reference_blocks, " blocks by the reference");
  return text;
}

}  // namespace tcnum
