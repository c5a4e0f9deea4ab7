#include <algorithm>

#include "tcnum/catalog.hpp"
#include "tcnum/presets.hpp"
#include "tcnum/profile.hpp"

namespace tcnum {
namespace {

bool takes_operands_in(std::string_view gpu, const Format& format) {
  const std::vector<Instruction>& rows = find_architecture(gpu).instructions;
  return std::any_of(rows.begin(), rows.end(), [&](const Instruction& row) { return row.model.a == format; });
}

/// Libraries promote the sums of an FP8 unit that keeps fewer bits than f32 does.
bool has_narrow_fp8_sums(std::string_view gpu) {
  return gpu.empty() ||
         (takes_operands_in(gpu, e4m3) && find_instruction(gpu, e4m3).model.accumulation.rounded_to);
}

}  // namespace

std::optional<Format> library_format(std::string_view gpu, const Format& stored, bool allows_tf32) {
  if (gpu.empty()) return stored;
  if (allows_tf32 && stored == f32 && takes_operands_in(gpu, tf32)) return tf32;
  return takes_operands_in(gpu, stored) ? std::optional(stored) : std::nullopt;
}

Schedule library_schedule(std::string_view gpu, const LibraryCall& call) {
  const bool is_fp8 = !call.operands.is_integer() && call.operands.bytes() == 1;
  if (is_fp8 && !call.fast_accumulation && has_narrow_fp8_sums(gpu))
    return find_preset("cublas-fp8").schedule;
  Schedule schedule = find_preset("cublas").schedule;
  // These kernels add their stored result to C in memory.
  if (call.has_c && call.beta == 1 && call.operands.bytes() == 2 && !gpu.empty() &&
      find_architecture(gpu).name == "Hopper")
    schedule.epilogue = EpilogueOrder::late_c;
  return schedule;
}

}  // namespace tcnum
