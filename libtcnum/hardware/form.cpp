#include "hardware/form.hpp"

#include "support/text.hpp"
#include "tcnum/device.hpp"

namespace tcnum {
namespace detail {
namespace {

/// The catalog's own row, whatever was changed in the caller's copy.
const Instruction& runnable_row(const Instruction& row) {
  if (row.name.starts_with("tcgen05")) {
    fail(row.name,
         " cannot be run: tcnum does not drive tcgen05, which works in tensor memory; it runs mma, "
         "mma.sp, wgmma and wgmma.sp");
  }
  if (row.name.starts_with("wmma"))
    fail(row.name, " cannot be run: tcnum runs the mma that it is compiled to");
  if (!has_ptx(row)) fail(row, " has no PTX; tcnum runs NVIDIA's mma, mma.sp, wgmma and wgmma.sp");
  return find_instruction(row.architecture, Query{.name = row.name});
}

int capability_of(const Instruction& row) {
  const std::string& target = find_architecture(row.architecture).targets.front();
  return std::stoi(target.substr(target.find('_') + 1));
}

}  // namespace

Form::Form(const Instruction& instruction)
    : row(runnable_row(instruction)),
      is_wgmma(row.name.starts_with("wgmma")),
      capability(capability_of(row)),
      ordered_metadata(capability >= 100),
      layout(fragments_of(row)) {}

const Fragment& Form::fragment(Role role) const {
  return *std::array{
      &layout.a, &layout.metadata, &layout.a_scale, &layout.b, &layout.b_scale, &layout.c}[role];
}

std::string Form::opcode(int n) const {
  const std::string types = row.name.substr(row.name.find('.', row.name.find(concat(".m", row.m, "n")) + 1));
  const char* sparse = !row.is_sparse() ? "" : ordered_metadata ? ".sp::ordered_metadata" : ".sp";
  return concat(is_wgmma ? "wgmma.mma_async" : "mma", sparse, ".sync.aligned.m", row.m, "n", n, "k", row.k,
                is_wgmma ? "" : ".row.col", types);
}

}  // namespace detail

bool has_ptx(const Instruction& instruction) {
  return (instruction.name.starts_with("mma.") || instruction.name.starts_with("wgmma.")) &&
         find_architecture(instruction.architecture).vendor == Vendor::nvidia;
}

}  // namespace tcnum
