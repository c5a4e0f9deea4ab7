// The open GPU of Kim et al., ASPLOS 2025.
#include "catalog/rows.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// `f16_block` is the number of f16 products in a block; f32 has half as many.
Architecture tensor_core(const char* name, int f16_block) {
  Table table({name, Vendor::virgo, {}, {}, {}}, Evidence::reported, {});
  for (const Format& format : {f16, f32}) {
    const Model model{.a = format,
                      .b = format,
                      .block_size = f16_block * 2 / format.bytes(),
                      .multiplication = {.format = format},
                      .summation = Pairwise{format}};
    table.add(concat("dot.k", model.block_size, ".f32.", format, ".", format), 1, 1, model);
  }
  return table.take();
}

Architecture gemmini() {
  Table table({"virgo-gemmini", Vendor::virgo, {}, {}, {}}, Evidence::reported, {});
  for (const Format& format : {f16, f32}) {
    for (const int width : {8, 16}) {
      const Model model{.a = format, .b = format, .block_size = width, .summation = Sequential{f32}};
      table.add(concat("array.k", width, ".f32.", format, ".", format), width, width, model);
    }
  }
  return table.take();
}

}  // namespace

std::vector<Architecture> virgo_architectures() {
  return {tensor_core("virgo-volta", 4), tensor_core("virgo-ampere", 4), tensor_core("virgo-hopper", 8),
          gemmini()};
}

}  // namespace tcnum::detail
