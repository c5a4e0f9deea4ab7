// The matrix and dot product instructions of CPUs.
#include "catalog/rows.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// bf16 into f32, with every subnormal flushed on its way in or out.
Model flushing_model(int block_size, const Summation& summation, const Nans& nans) {
  return {.a = bf16,
          .b = bf16,
          .block_size = block_size,
          .multiplication = {.operand_subnormals = Subnormals::flush},
          .summation = summation,
          .accumulation = {.addend_subnormals = Subnormals::flush, .result_subnormals = Subnormals::flush},
          .nans = nans};
}

constexpr Nans x86_nans{NanRule::stepwise, 0xFFC00000};

Architecture x86_architecture(Architecture entry, bool has_amx) {
  Table table(std::move(entry), Evidence::measured, {"*"});
  if (has_amx) {
    table.add("tdpbf16ps", 16, 16,
              flushing_model(32, Sequential{.subnormals = Subnormals::flush, .chains = 2}, x86_nans));
    const auto sign = [](const Format& format) { return format.is_signed ? "s" : "u"; };
    for (const auto& [a, b] : pairs_of({s8, u8}))
      table.add(concat("tdpb", sign(a), sign(b), "d"), 16, 16, integer_model(a, b, 64));
  }
  const Sequential chain{.subnormals = Subnormals::flush, .descending = true, .from_addend = true};
  table.add("vdpbf16ps", 1, 1, flushing_model(2, chain, x86_nans));
  return table.take();
}

Architecture arm_architecture(Architecture entry) {
  constexpr Nans nans{NanRule::fixed, 0x7FC00000};
  Model to_odd = flushing_model(
      2, Pairwise{.rounding = Rounding::odd, .subnormals = Subnormals::flush, .overflow = Overflow::infinity},
      nans);
  to_odd.multiplication = {Subnormals::flush, f32, Rounding::odd, Subnormals::flush,
                           ProductOverflow::infinite};
  to_odd.accumulation.rounding = Rounding::odd;
  to_odd.accumulation.overflow = Overflow::infinity;
  // With FPCR.EBF set, and FPCR's rounding and flushing as a program starts with them.
  const Model extended{.a = bf16, .b = bf16, .block_size = 2, .summation = Pairwise{}, .nans = nans};

  Table table(std::move(entry), Evidence::reported, {});
  for (const auto& [mode, model] : {std::pair{"", to_odd}, {".ebf", extended}}) {
    table.add(concat("bfmmla", mode), 2, 2, Unit(model, 4));
    table.add(concat("bfdot", mode), 1, 1, model);
  }
  return table.take();
}

}  // namespace

std::vector<Architecture> cpu_architectures() {
  return {x86_architecture(
              {"AMX", Vendor::x86, {"amx_bf16"}, {"Sapphire Rapids", "Emerald Rapids", "Granite Rapids"}, {}},
              true),
          x86_architecture({"AVX512-BF16",
                            Vendor::x86,
                            {"avx512_bf16"},
                            {"Zen 4", "Zen 5", "Genoa", "Turin", "Cooper Lake"},
                            {}},
                           false),
          arm_architecture({"Arm BF16",
                            Vendor::arm,
                            {"armv8.6"},
                            {"Neoverse V1", "Neoverse V2", "Neoverse N2", "Graviton3", "Graviton4"},
                            {}})};
}

}  // namespace tcnum::detail
