#include "output/verdict.hpp"

#include "output/console.hpp"
#include "output/overwrite.hpp"
#include "tcnum/matrix_file.hpp"

namespace tcnum::cli {

void VerdictOutput::declare(Arguments& arguments) {
  arguments.flag("--allow-rounding", "Exit with 0 for the verdict `rounding` too", allow_rounding_);
  arguments.flag("--fail-inconclusive", "But not if the data could hide a fault", fail_inconclusive_);
  arguments.flag("--map", "Draw where the errors are large", map_);
  arguments.option("--save-mask", "FILE", "Save an array that is 1 at each wrong output", mask_);
}

void VerdictOutput::prepare(const Shape& shape, const std::vector<std::string>& inputs) const {
  if (mask_.empty()) return;
  refuse_to_overwrite(mask_, inputs);
  check_matrix_output(mask_, shape);
}

Status VerdictOutput::deliver(const CheckResult& result, const Extents& sizes, bool json) const {
  print_line(json ? to_json(result) : to_string(result));
  if (map_ && json) note("--map has no effect with --json");
  if (map_ && !json && !result.heat_map.empty()) print_line(draw_heat_map(result));
  if (!mask_.empty()) {
    Matrix mask(u8, result.shape);
    for (const Index place : result.wrong_outputs) mask.set_code(result.shape.position(place), 1);
    const DeferredInterrupt deferred;
    write_array(mask_, mask, sizes);
  }
  if (fail_inconclusive_ && !allow_rounding_)
    note("--fail-inconclusive has no effect without --allow-rounding");
  const bool allows_rounding = allow_rounding_ && !(result.inconclusive && fail_inconclusive_);
  return result.verdict <= (allows_rounding ? Verdict::rounding : Verdict::exact) ? Status::success
                                                                                  : Status::mismatch;
}

}  // namespace tcnum::cli
